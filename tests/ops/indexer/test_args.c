#include <criterion/criterion.h>
#include <string.h>

#include "tools/common/cpu_handle.h"

enum { ROWS = 4, HEADS = 2, WIDTH = 64, K = 4, PAGE_BYTES = 8448, ROW_BYTES = WIDTH * 4 };

static _Alignas(16) uint8_t q[ROWS * HEADS * 128], keys[2 * PAGE_BYTES];
static _Alignas(16) float weights[ROWS * HEADS], scales[WIDTH];
static int32_t numbers[ROWS + 1];
static struct {
    _Alignas(16) float scores[ROWS * WIDTH], workspace[ROWS * WIDTH];
    int32_t out[ROWS * K];
} written, untouched;
static topkgen_handle *cpu;
static topkgen_index_args a;
static topkgen_args s;

static void start_from_good_arguments(void) {
    s = (topkgen_args){.size = sizeof s, .k = K, .out = written.out};
    a = (topkgen_index_args){.size = sizeof a,
                             .q = q,
                             .rows = ROWS,
                             .heads = HEADS,
                             .weights = weights,
                             .keys = keys,
                             .key_scales = scales,
                             .width = WIDTH,
                             .scores = written.scores,
                             .select = &s,
                             .workspace = written.workspace,
                             .workspace_bytes = sizeof written.workspace};
    memset(&untouched, 0x5A, sizeof untouched);
    written = untouched;
}

static void open_cpu(void) {
    cr_assert_eq(tkg_create_for_cpu(NULL, 1, &cpu), TOPKGEN_OK);
    start_from_good_arguments();
}

static void close_cpu(void) {
    topkgen_destroy(cpu);
}

TestSuite(index_args, .init = open_cpu, .fini = close_cpu);

static bool nothing_is_written(void) {
    return memcmp((const char *)&written, (const char *)&untouched, sizeof written) == 0;
}

static void expect_refusal(topkgen_status status, const char *cause) {
    cr_expect_eq(status, TOPKGEN_INVALID_ARGUMENT, "%s", cause);
    cr_expect(strstr(topkgen_last_error(), cause), "'%s' lacks '%s'", topkgen_last_error(), cause);
    cr_expect(nothing_is_written(), "%s", cause);
}

static size_t bytes;

static topkgen_status ask(topkgen_handle *handle, const topkgen_index_args *args, void *stream) {
    (void)stream;
    return topkgen_index_workspace_bytes(handle, args, &bytes);
}

#define REFUSED_BY(call, cause, ...)                                                               \
    (start_from_good_arguments(), __VA_ARGS__, expect_refusal(call(cpu, &a, NULL), cause))
#define BY_SCORES(...) REFUSED_BY(topkgen_index_scores, __VA_ARGS__)
#define BY_TOPK(...) REFUSED_BY(topkgen_index_topk, __VA_ARGS__)
#define BY_BOTH(...) (BY_SCORES(__VA_ARGS__), BY_TOPK(__VA_ARGS__))
#define BY_ALL(...) (BY_BOTH(__VA_ARGS__), REFUSED_BY(ask, __VA_ARGS__))

#define PAGED                                                                                      \
    a.key_scales = NULL, a.key_table = numbers, a.key_table_rows = ROWS, a.key_table_width = 1,    \
    a.key_pages = 2
#define PAST(pointer, distance) ((void *)((char *)(pointer) + (distance)))

Test(index_args, the_good_ones_work) {
    cr_expect_eq(topkgen_index_scores(cpu, &a, NULL), TOPKGEN_OK);
    PAGED, a.head_dim = 128, a.key_page_size = 64;
    cr_expect_eq(topkgen_index_topk(cpu, &a, NULL), TOPKGEN_OK);
    cr_expect(written.scores[(ROWS * WIDTH) - 1] == 0 && written.out[(ROWS * K) - 1] == K - 1);
}

Test(index_args, k_may_exceed_the_width_and_the_limit_of_plain_kernels) {
    enum { LARGE_K = TOPKGEN_MAX_K + 1 };
    static int64_t out[ROWS][LARGE_K];
    s = (topkgen_args){
        .size = sizeof s, .k = LARGE_K, .out_int64 = out[0], .out_counts = written.out};
    cr_assert_eq(ask(cpu, &a, NULL), TOPKGEN_OK);
    a.workspace_bytes = ROW_BYTES;
    cr_assert_eq(topkgen_index_topk(cpu, &a, NULL), TOPKGEN_OK, "%s", topkgen_last_error());
    for (int row = 0; row < ROWS; row++) {
        cr_expect_eq(written.out[row], WIDTH);
        cr_expect(out[row][WIDTH - 1] == WIDTH - 1 && out[row][LARGE_K - 1] == -1);
    }
}

Test(index_args, a_bad_shape_is_named_and_nothing_is_written) {
    expect_refusal(topkgen_index_scores(cpu, NULL, NULL), "index_args is NULL");
    expect_refusal(topkgen_index_topk(cpu, NULL, NULL), "index_args is NULL");
    expect_refusal(topkgen_index_scores(NULL, &a, NULL), "handle is NULL");
    expect_refusal(topkgen_index_topk(NULL, &a, NULL), "handle is NULL");
    expect_refusal(ask(NULL, &a, NULL), "handle is NULL");
    expect_refusal(topkgen_index_workspace_bytes(cpu, &a, NULL), "bytes is NULL");
    BY_ALL("rows is -1", a.rows = -1);
    BY_ALL("rows is 2147483648", a.rows = INT64_C(1) << 31);
    BY_ALL("width is -1", a.width = -1);
    BY_ALL("width is 16777217", a.width = TOPKGEN_MAX_WIDTH + 1);
    BY_ALL("heads is 0", a.heads = 0);
    BY_ALL("heads is 65", a.heads = TOPKGEN_MAX_HEADS + 1);
    BY_ALL("next_n is -1", a.next_n = -1);
    BY_SCORES("over the limit of 2^37", a.rows = 1 << 30, a.width = 1);
    BY_BOTH("head_dim is 64", a.head_dim = 64);
    BY_BOTH("key_page_size is 32", PAGED, a.key_page_size = 32);
}

Test(index_args, bad_queries_and_keys_are_named) {
    BY_BOTH("q is NULL", a.q = NULL);
    BY_BOTH("weights is NULL", a.weights = NULL);
    BY_BOTH("keys is NULL", a.keys = NULL);
    BY_BOTH("key_scales or key_table", a.key_scales = NULL);
    BY_BOTH("q_pitch is 128", a.q_pitch = 128);
    BY_BOTH("q_pitch is 264", a.q_pitch = 264);
    BY_BOTH("q_pitch", a.q_pitch = INT64_C(1) << 40);
    BY_BOTH("weights_pitch is 1", a.weights_pitch = 1);
    BY_BOTH("key_scales and key_table", PAGED, a.key_scales = scales);
    BY_BOTH("key_table is NULL", PAGED, a.key_table = NULL);
    BY_BOTH("key_pages is 0", PAGED, a.key_pages = 0);
    BY_BOTH("key_pages", PAGED, a.key_pages = INT64_C(1) << 31);
    BY_BOTH("key_table_rows is -1", PAGED, a.key_table_rows = -1);
    BY_BOTH("key_table_width is -1", PAGED, a.key_table_width = -1);
    BY_BOTH("key_table_pitch is 1", PAGED, a.key_table_width = 2, a.key_table_pitch = 1);
    BY_BOTH("key_table_pitch", PAGED, a.key_table_pitch = TOPKGEN_SAME_ROW);
    BY_BOTH("holds only 64 keys", PAGED, a.width = WIDTH + 1);
    BY_BOTH("key_page_pitch is 8192", PAGED, a.key_page_pitch = 8192);
    BY_BOTH("key_page_pitch is 8456", PAGED, a.key_page_pitch = PAGE_BYTES + 8);
}

Test(index_args, bad_windows_are_named) {
    BY_BOTH("lengths and row_ends", a.lengths = a.row_ends = numbers);
    BY_BOTH("lengths and seq_lens", a.lengths = a.seq_lens = numbers);
    BY_BOTH("next_n needs seq_lens or key_table", a.next_n = 2);
    BY_BOTH("multiple of next_n", a.seq_lens = numbers, a.next_n = 3);
    BY_BOTH("multiple of next_n", PAGED, a.next_n = 3);
    BY_BOTH("compress_ratio needs", a.compress_ratio = 4);
    BY_BOTH("compress_ratio is -1", a.seq_lens = numbers, a.compress_ratio = -1);
    BY_BOTH("row_to_batch needs key_table", a.row_to_batch = numbers);
}

Test(index_args, bad_outputs_are_named) {
    BY_SCORES("scores is NULL", a.scores = NULL);
    BY_SCORES("scores_pitch is 63", a.scores_pitch = WIDTH - 1);
    BY_SCORES("scores overlaps q", a.q = written.scores);
    BY_SCORES("scores overlaps weights", a.weights = written.scores + 1);
    BY_SCORES("scores overlaps key_scales", a.key_scales = written.scores + WIDTH);
    BY_SCORES("scores overlaps key_table", PAGED, a.key_table = (int32_t *)written.scores);
    BY_TOPK("select is NULL", a.select = NULL);
    BY_TOPK("k is 0", s.k = 0);
    BY_TOPK("out is NULL", s.out = NULL);
    BY_TOPK("ties", s.ties = 2);
    BY_TOPK("more than k (4)", s.keep_last = K + 1);
    BY_TOPK("out and out_int64", s.out_int64 = (int64_t *)written.scores);
    BY_TOPK("out_int64 overlaps keys", s.out = NULL, s.out_int64 = (int64_t *)keys);
    BY_TOPK("out_counts overlaps q", s.out_counts = (int32_t *)q);
    BY_TOPK("table_starts needs", s.table_starts = numbers);
    BY_TOPK("workspace is NULL", a.workspace = NULL);
    BY_TOPK("one row of scores takes 256", a.workspace_bytes = ROW_BYTES - 1);
    BY_TOPK("out overlaps workspace", s.out = (int32_t *)written.workspace);
    BY_TOPK("out overlaps keys", s.out = (int32_t *)keys);
    BY_TOPK("workspace overlaps q", a.q = written.workspace);
    REFUSED_BY(ask, "select is NULL", a.select = NULL);
    REFUSED_BY(ask, "k is 16777217", s.k = TOPKGEN_MAX_WIDTH + 1);
}

Test(index_args, no_output_may_lie_over_a_per_row_array) {
    const int32_t *const in_scores = (int32_t *)&written.scores[(ROWS * WIDTH) - 1];
    BY_SCORES("scores overlaps lengths", a.lengths = in_scores);
    BY_SCORES("scores overlaps row_starts", a.row_starts = in_scores);
    BY_SCORES("scores overlaps row_ends", a.row_ends = in_scores);
    BY_SCORES("scores overlaps seq_lens", a.seq_lens = in_scores);
    BY_SCORES("scores overlaps row_to_batch", PAGED, a.row_to_batch = in_scores);
    BY_TOPK("out overlaps lengths", a.lengths = written.out);
    BY_TOPK("out overlaps offsets", s.offsets = written.out);
    BY_TOPK("out overlaps row_to_batch", PAGED, a.row_to_batch = written.out);
    BY_TOPK("workspace overlaps seq_lens", a.seq_lens = (int32_t *)written.workspace);
}

Test(index_args, select_leaves_the_shape_and_the_window_to_the_call) {
#define SET_IN_SELECT(member, value) BY_TOPK("select->" #member " is set", s.member = (value))
    SET_IN_SELECT(scores, scales);
    SET_IN_SELECT(rows, ROWS);
    SET_IN_SELECT(width, WIDTH);
    SET_IN_SELECT(scores_pitch, WIDTH);
    SET_IN_SELECT(dtype, TOPKGEN_BF16);
    SET_IN_SELECT(row_starts, numbers);
    SET_IN_SELECT(lengths, numbers);
    SET_IN_SELECT(row_ends, numbers);
    SET_IN_SELECT(seq_lens, numbers);
    SET_IN_SELECT(next_n, 2);
    SET_IN_SELECT(compress_ratio, 2);
    SET_IN_SELECT(row_to_batch, numbers);
    SET_IN_SELECT(workspace, scales);
    SET_IN_SELECT(workspace_bytes, 16);
}

Test(index_args, every_pointer_must_be_aligned) {
    BY_BOTH("q (0x", a.q = PAST(q, 8));
    BY_BOTH("keys (0x", a.keys = PAST(keys, 8));
    BY_BOTH("keys (0x", PAGED, a.keys = PAST(keys, 8));
    BY_BOTH("key_scales (0x", a.key_scales = PAST(scales, 8));
    BY_BOTH("weights (0x", a.weights = PAST(weights, 2));
    BY_BOTH("key_table (0x", PAGED, a.key_table = PAST(numbers, 2));
    BY_BOTH("row_to_batch (0x", PAGED, a.row_to_batch = PAST(numbers, 2));
    BY_BOTH("row_starts (0x", a.row_starts = PAST(numbers, 2));
    BY_BOTH("lengths (0x", a.lengths = PAST(numbers, 2));
    BY_BOTH("row_ends (0x", a.row_ends = PAST(numbers, 2));
    BY_BOTH("seq_lens (0x", a.seq_lens = PAST(numbers, 2));
    BY_SCORES("scores (0x", a.scores = PAST(written.scores, 2));
    BY_TOPK("workspace (0x", a.workspace = PAST(written.workspace, 8));
}

Test(index_args, a_newer_struct_works_while_its_new_fields_are_0) {
    BY_ALL("index_args.size is 0", a.size = 0);
    BY_ALL("index_args.size", a.size = offsetof(topkgen_index_args, workspace_bytes));
    BY_TOPK("select: args.size", s.size = 0);
    start_from_good_arguments();
    struct {
        topkgen_index_args known;
        int64_t added;
    } newer = {a, 1};
    newer.known.size = sizeof newer;
    expect_refusal(topkgen_index_scores(cpu, &newer.known, NULL), "update topkgen");
    expect_refusal(topkgen_index_topk(cpu, &newer.known, NULL), "update topkgen");
    newer.added = 0;
    cr_expect_eq(topkgen_index_scores(cpu, &newer.known, NULL), TOPKGEN_OK);
    cr_expect_eq(topkgen_index_topk(cpu, &newer.known, NULL), TOPKGEN_OK);
}

Test(index_args, an_older_select_is_read_only_up_to_its_size) {
    s.size = offsetof(topkgen_args, out_indices);
    s.pool_size = -1;
    cr_expect_eq(topkgen_index_topk(cpu, &a, NULL), TOPKGEN_OK, "%s", topkgen_last_error());
}

Test(index_args, each_call_ignores_the_fields_of_the_other) {
    a.scores_pitch = -1;
    cr_expect_eq(topkgen_index_topk(cpu, &a, NULL), TOPKGEN_OK);
    a.scores_pitch = 0, a.select = NULL, a.workspace = NULL;
    cr_expect_eq(topkgen_index_scores(cpu, &a, NULL), TOPKGEN_OK);
}

Test(index_args, empty_arrays_may_be_null) {
    a = (topkgen_index_args){.size = sizeof a, .heads = HEADS, .width = WIDTH, .select = &s};
    cr_expect_eq(topkgen_index_scores(cpu, &a, NULL), TOPKGEN_OK);
    cr_expect_eq(topkgen_index_topk(cpu, &a, NULL), TOPKGEN_OK);
    a.rows = ROWS, a.width = 0, a.q = q, a.weights = weights;
    cr_expect_eq(topkgen_index_scores(cpu, &a, NULL), TOPKGEN_OK);
    cr_expect(nothing_is_written());
    cr_expect_eq(topkgen_index_topk(cpu, &a, NULL), TOPKGEN_OK);
    for (int i = 0; i < ROWS * K; i++)
        cr_expect_eq(written.out[i], -1);
}
