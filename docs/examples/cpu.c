/* The best 3 scores of two rows of unequal length, as slots of a paged cache, on the CPU.
 *   cc cpu.c $(pkg-config --cflags --libs topkgen) */
#include <stdio.h>

#include <topkgen.h>

enum { ROWS = 2, WIDTH = 8, K = 3, PAGE_SIZE = 4, PAGES = WIDTH / PAGE_SIZE };

int main(void) {
    const float scores[ROWS][WIDTH] = {{1, 9, 3, 7, 2, 8, 7, 0}, {5, 6, 9, 9, 9, 9, 9, 9}};
    const int32_t lengths[ROWS] = {8, 2};
    const int32_t page_table[ROWS][PAGES] = {{10, 20}, {30, 40}};
    int32_t slots[ROWS][K];

    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.backend = TOPKGEN_BACKEND_CPU;

    topkgen_args args = TOPKGEN_ARGS_INIT;
    args.scores = scores;
    args.rows = ROWS;
    args.width = WIDTH;
    args.k = K;
    args.lengths = lengths;
    args.page_table = &page_table[0][0];
    args.table_rows = ROWS;
    args.table_width = PAGES;
    args.page_size = PAGE_SIZE;
    args.out = &slots[0][0];

    topkgen_handle *handle = NULL;
    topkgen_status status = topkgen_create(&options, &handle);
    if (status == TOPKGEN_OK) status = topkgen_select(handle, &args, NULL);
    topkgen_destroy(handle);
    if (status != TOPKGEN_OK) {
        fprintf(stderr, "%s\n", topkgen_last_error());
        return 1;
    }

    for (int row = 0; row < ROWS; row++) /* 41 43 81, then 120 121 -1 */
        printf("%d %d %d\n", slots[row][0], slots[row][1], slots[row][2]);
    return 0;
}
