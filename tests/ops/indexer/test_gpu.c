/* The scorers on the emulator, through the real library. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "ops/indexer/check/cases.h"
#include "tools/check/verify.h"

#define KIND(name) (1U << TKG_INDEX_KIND_##name)
#define STREAM(name) (1U << (TKG_INDEX_KIND_COUNT + TKG_STREAM_##name))

Test(index_workspace, is_bounded_and_holds_a_row) {
    enum { MOST_BYTES = 512 << 20 };
    static const int64_t widths[] = {
        1, 8192, 100000, 1 << 20, TOPKGEN_MAX_WIDTH - 1, TOPKGEN_MAX_WIDTH};
    static const int64_t requests[] = {1, 3, 129, 16384, 1 << 27};
    static const int32_t next_ns[] = {1, 7, 9};
    const topkgen_args select = {.size = sizeof select, .k = 2048};
    topkgen_index_args args = {.size = sizeof args, .heads = 64, .select = &select};
    for (int32_t backend = TOPKGEN_BACKEND_CUDA; backend <= TOPKGEN_BACKEND_CPU; backend++) {
        const topkgen_options options = {.size = sizeof options, .backend = backend};
        topkgen_handle *handle = NULL;
        cr_assert_eq(topkgen_create(&options, &handle), TOPKGEN_OK);
        size_t bytes = 0;
        for (int32_t i = 0; i < TKG_COUNT_OF(widths) * TKG_COUNT_OF(requests); i++) {
            for (int32_t n = 0; n < TKG_COUNT_OF(next_ns); n++) {
                args.width = widths[i % TKG_COUNT_OF(widths)];
                args.next_n = next_ns[n];
                args.rows = requests[i / TKG_COUNT_OF(widths)] * args.next_n;
                cr_assert_eq(topkgen_index_workspace_bytes(handle, &args, &bytes), TOPKGEN_OK);
                cr_expect(bytes >= (size_t)args.width * sizeof(float) && bytes <= MOST_BYTES,
                          "%zu for %d x %d", bytes, (int)args.rows, (int)args.width);
            }
        }
        args.rows = 0;
        cr_expect(topkgen_index_workspace_bytes(handle, &args, &bytes) == TOPKGEN_OK && bytes == 0);
        topkgen_destroy(handle);
    }
}
