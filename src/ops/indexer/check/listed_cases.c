/* The shapes and layouts that engines use, and the edges of each. */
#include "ops/indexer/check/cases.h"

#define ADD(kind, item) tkg_add_index_case(list, TKG_INDEX_KIND_##kind, item)
#define PAST_32_BITS(elements_of) ((INT64_C(1) << 32) / sizeof(elements_of))

typedef enum decode_form { BY_SEQ_LENS, BY_LENGTHS, BY_ROW_TO_BATCH, DECODE_FORMS } decode_form;

static tkg_index_case decode(int32_t requests, int32_t next_n, int32_t width, int32_t heads,
                             decode_form form) {
    const bool flattened = form == BY_ROW_TO_BATCH;
    return (tkg_index_case){
        .select = {.rows = requests * next_n,
                   .width = width,
                   .k = width > 8192 ? 2048 : 1 + (width / 8),
                   .random_lengths = requests > 1,
                   .form = form == BY_SEQ_LENS ? TKG_FORM_SEQ_LENS : TKG_FORM_LENGTHS,
                   .next_n = flattened ? 0 : next_n,
                   .row_to_batch = flattened},
        .heads = heads,
        .paged = true,
        .windows = flattened ? TKG_WINDOWS_CAUSAL : TKG_WINDOWS_AS_LISTED,
        .requests = flattened ? requests : 0};
}

static tkg_index_case prefill(int32_t rows, int32_t requests, int32_t width, int32_t heads,
                              bool paged) {
    tkg_index_case item = decode(rows, 1, width, heads, BY_ROW_TO_BATCH);
    item.select.form = paged ? TKG_FORM_LENGTHS : TKG_FORM_ENDS;
    item.select.starts = !paged;
    item.select.row_to_batch = item.paged = paged;
    item.select.k = 1 + (item.select.k / requests);
    item.requests = requests;
    return item;
}

/* Each row has a window of its own. */
static tkg_index_case scattered(int32_t rows, int32_t width, int32_t heads, bool paged) {
    tkg_index_case item = prefill(rows, 3, width, heads, paged);
    item.select.starts = true;
    item.windows = TKG_WINDOWS_AS_LISTED;
    return item;
}

static tkg_index_case with(tkg_operands operands, tkg_index_case item) {
    item.operands = operands;
    return item;
}

static int32_t either_heads(int32_t turn) {
    return turn % 2 ? 32 : 64;
}

static void add_heads(tkg_case_list *list) {
    static const int32_t heads[] = {1, 2, 7, 8, 9, 16, 31, 32, 33, 48, 63, 64};
    for (int32_t i = 0; i < TKG_COUNT_OF(heads); i++) {
        ADD(HEADS, with(TKG_OPERANDS_ORDERED, prefill(19, 1, 333, heads[i], false)));
        ADD(HEADS, with(i % 2 ? TKG_OPERANDS_EXACT : TKG_OPERANDS_TIED,
                        decode(3, 3, 333, heads[i], BY_SEQ_LENS)));
    }
}

static void add_decode(tkg_case_list *list) {
    static const int32_t next_ns[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 33};
    for (int32_t i = 0; i < TKG_COUNT_OF(next_ns); i++) {
        ADD(DECODE, decode(5, next_ns[i], 1100, 64, i % DECODE_FORMS));
        ADD(DECODE, decode(5, next_ns[i], 1100, 32, (i + 1) % DECODE_FORMS));
    }
    for (int32_t i = 0; i < 4; i++) {
        tkg_index_case item = decode(4, 1 + (2 * i), 700, either_heads(i), BY_SEQ_LENS);
        item.select.compress_ratio = i == 3 ? 3 : 4;
        item.select.row_to_batch = i == 1;
        item.paged = i != 2;
        ADD(DECODE, item);
        ADD(DECODE, decode(1, 1 + (i / 2), 9000, either_heads(i), BY_SEQ_LENS));
    }
}

static void add_prefill(tkg_case_list *list) {
    static const int32_t rows[] = {1, 2, 5, 16, 17, 33, 130};
    for (int32_t i = 0; i < TKG_COUNT_OF(rows); i++) {
        ADD(PREFILL, prefill(rows[i], 1, 600 + i, either_heads(i), false));
        ADD(PREFILL, prefill(rows[i], 1, 600 + i, either_heads(i + 1), true));
    }
    for (int32_t i = 0; i < 4; i++) {
        ADD(PREFILL, prefill(100, 7, 1500, either_heads(i), i / 2));
        ADD(PREFILL, with(TKG_OPERANDS_TIED, prefill(200, 1, 200, either_heads(i), i / 2)));
    }
}

static void add_large(tkg_case_list *list) {
    const tkg_index_case items[] = {
        prefill(4500, 1, 700, 32, false),       prefill(4500, 40, 900, 64, true),
        prefill(2048, 1, 2048, 64, false),      prefill(600, 5, 8000, 32, false),
        prefill(100, 1, 33000, 64, true),       decode(1, 1, 1 << 20, 64, BY_SEQ_LENS),
        decode(2, 4, 1 << 17, 32, BY_SEQ_LENS), decode(64, 2, 1 << 15, 64, BY_SEQ_LENS),
        decode(5000, 1, 500, 32, BY_LENGTHS),   decode(40, 7, 12000, 64, BY_ROW_TO_BATCH),
        decode(200, 8, 2000, 64, BY_SEQ_LENS),  scattered(1000, 3000, 64, true)};
    for (int32_t i = 0; i < TKG_COUNT_OF(items); i++) {
        tkg_index_case item = with(i % 3 == 2 ? TKG_OPERANDS_NORMAL : TKG_OPERANDS_EXACT, items[i]);
        item.select.base.gpu_only = true;
        if (item.operands == TKG_OPERANDS_NORMAL)
            item.select.k = 0; /* each level would sort anew */
        if (i % 3 == 1) item.workspace_rows = 1 + (item.select.rows / 3);
        ADD(LARGE, item);
    }
}

static void add_windows(tkg_case_list *list) {
    static const int32_t widths[] = {0, 1, 3, 63, 64, 65, 128, 130, 257};
    for (int32_t i = 0; i < TKG_COUNT_OF(widths); i++) {
        tkg_index_case item = scattered(9, widths[i], either_heads(i / 2), false);
        ADD(WINDOWS, item);
        item.select.form = TKG_FORM_NONE;
        item.select.starts = i % 2;
        item.paged = i % 3 != 0;
        ADD(WINDOWS, item);
    }
    for (int32_t i = 0; i < 8; i++) {
        tkg_index_case item = {.select = {.rows = 16,
                                          .width = 301,
                                          .k = 64,
                                          TKG_LENGTHS(64, 0, 65, -1, 63, 1, 301, 2, 128, 999, 129),
                                          .next_n = i % 2 ? 4 : 0,
                                          .starts = i >= 4,
                                          .out_values = i / 2 % 2},
                               .heads = either_heads(i / 2),
                               .paged = i % 2};
        ADD(WINDOWS, item);
    }
    for (int32_t i = 0; i < 2; i++) {
        ADD(WINDOWS, scattered(70, 700, either_heads(i), i));
        ADD(WINDOWS, scattered(0, 100, 64, i));
        tkg_index_case item = scattered(40, 100, 64, i);
        item.select.length_count = 1; /* every window is empty */
        ADD(WINDOWS, item);
        item = scattered(5, 100, 32, true);
        item.select.k = 100; /* and here every window wins whole */
        item.select.out_values = i;
        ADD(WINDOWS, item);
        /* More rows than a block has threads, yet few enough scores for the emulator. */
        item = i ? decode(300, 3, 2, 32, BY_LENGTHS) : prefill(900, 1, 2, 32, false);
        item.select.k = 0;
        item.windows = TKG_WINDOWS_AS_LISTED;
        ADD(WINDOWS, item);
    }
}

/* Dense and paged, prefill and decode, with either count of heads. */
enum { LAYOUTS = 8 };

static tkg_index_case layout(int32_t turn) {
    const int32_t heads = either_heads(turn + (turn / 4));
    switch (turn % 4) {
    case 0:
        return prefill(37, 2, 515, heads, false);
    case 1:
        return decode(6, 1 + (turn / 2), 515, heads, turn < 4 ? BY_LENGTHS : BY_SEQ_LENS);
    case 2:
        return prefill(37, 3, 515, heads, true);
    default:
        return scattered(21, 515, heads - 5, turn < 4);
    }
}

static void add_in_each_layout(tkg_case_list *list, int32_t turn) {
    ADD(INVARIANCE, with(TKG_OPERANDS_NORMAL, layout(turn)));
    tkg_index_case item = with(TKG_OPERANDS_NORMAL, layout(LAYOUTS - 1 - turn));
    item.workspace_rows = 1 + turn;
    item.select.out_values = true;
    ADD(INVARIANCE, item);

    item = with(turn % 3 ? TKG_OPERANDS_EXACT : TKG_OPERANDS_NORMAL, layout(turn));
    item.nans = item.select.out_values = true;
    ADD(NANS, item);

    item = layout(turn);
    item.select.wild = true;
    item.select.starts = turn % 3 != 1 || !item.paged;
    item.windows = TKG_WINDOWS_AS_LISTED;
    ADD(WILD, item);

    item = layout(turn);
    item.select.scores_pitch = item.select.width + turn;
    item.select.scores_shift = turn % 3;
    item.q_gap = item.page_gap = 16 << turn;
    item.weights_gap = item.key_table_gap = 1 + turn;
    ADD(ALIGNMENT, item);
}

/* Three rows or pages, of which the last starts 2^32 bytes or more after the first. */
static void add_offsets(tkg_case_list *list) {
    tkg_index_case far = decode(3, 1, 200, 64, BY_LENGTHS);
    far.select.base.few_routes = true;
    far.select.random_lengths = false;
    tkg_index_case item = far;
    item.most_pages = 3;
    item.page_gap = PAST_32_BITS(uint8_t) / 2;
    ADD(OFFSETS, item);
    item = far;
    item.q_gap = PAST_32_BITS(uint8_t) / 2;
    item.weights_gap = item.key_table_gap = PAST_32_BITS(float) / 2;
    ADD(OFFSETS, item);
    item = far;
    item.select.scores_pitch = item.select.out_pitch = PAST_32_BITS(float) / 2;
    item.workspace_rows = 1;
    ADD(OFFSETS, item);
    item = far;
    item.select.rows = item.select.length_count = 1;
    item.select.width = TOPKGEN_MAX_WIDTH;
    item.select.lengths[0] = 3000;
    item.select.starts = true;
    item.windows = TKG_WINDOWS_AT_END;
    ADD(OFFSETS, item);
}

static void add_chunks(tkg_case_list *list) {
    static const tkg_topk_case options[] = {
        {.ties = TOPKGEN_TIES_HIGH, .out_values = true},
        {.zeros = TOPKGEN_ZEROS_ORDERED, .out_values = true, .out_shift = 1, .out_pitch = 99},
        {.translation = TKG_TRANSLATE_OFFSETS, .out_indices = true, .starts = true},
        {.translation = TKG_TRANSLATE_PAGES, .table_starts = true, .page_size = 16},
        {.translation = TKG_TRANSLATE_PAGES, .row_to_batch = true},
        {.translation = TKG_TRANSLATE_PAGES, .wild = true},
        {.pool_size = 4, .token_lens = true, .compress_ratio = 4},
        {.pool_size = 3, .token_lens = true, .tail = TOPKGEN_TAIL_FIXED, .compress_ratio = 3},
        {.order = TOPKGEN_ORDER_SCORE, .nan = TOPKGEN_NAN_HIGH, .out_int64 = true, .out_pitch = 23},
        {.drop_masked = true, .smallest = true, .out_counts = true},
        {.keep_first = 1,
         .keep_last = 2,
         .translation = TKG_TRANSLATE_PAGES,
         .table_pitch = TOPKGEN_SAME_ROW,
         .page_stride = 100,
         .far = true,
         .out_int64 = true,
         .out_counts = true}};
    /* Less than a request, exactly one, and more; the last is all that the call asks for. */
    static const int32_t workspace_rows[] = {1, 2, 3, 5, 7, 11, 0};
    for (int32_t i = 0; i < 3 * TKG_COUNT_OF(options); i++) {
        tkg_index_case item = {.select = options[i / 3],
                               .heads = 1 + (i % 5),
                               .operands = i < 6 ? TKG_OPERANDS_TIED : TKG_OPERANDS_EXACT,
                               .nans = options[i / 3].nan || options[i / 3].drop_masked,
                               .paged = i % 3 != 2,
                               .workspace_rows = workspace_rows[i % TKG_COUNT_OF(workspace_rows)],
                               .planned = i % 2 == 0};
        item.select.base.few_routes = item.select.random_lengths = true;
        item.select.rows = 20;
        item.select.width = 200 + i;
        item.select.k = i < 6 ? 90 : 20;
        if (i % 3 == 0 || item.select.compress_ratio) item.select.form = TKG_FORM_SEQ_LENS;
        if (item.paged || item.select.form == TKG_FORM_SEQ_LENS) item.select.next_n = 5;
        ADD(CHUNKS, item);
    }
}

void tkg_add_listed_index_cases(tkg_case_list *list) {
    add_large(list); /* first, as their references take longest */
    add_heads(list);
    add_decode(list);
    add_prefill(list);
    add_windows(list);
    for (int32_t turn = 0; turn < LAYOUTS; turn++)
        add_in_each_layout(list, turn);
    add_offsets(list);
    add_chunks(list);
}

void tkg_add_small_index_cases(tkg_case_list *list) {
    ADD(DECODE, decode(1, 1, 700, 64, BY_SEQ_LENS));
    ADD(DECODE, decode(2, 3, 150, 32, BY_SEQ_LENS));
    ADD(DECODE, decode(40, 1, 70, 32, BY_LENGTHS));
    tkg_index_case item = prefill(18, 2, 131, 64, false);
    item.workspace_rows = 16;
    ADD(PREFILL, item);
    item = scattered(6, 150, 7, true);
    item.select.wild = true;
    ADD(WILD, item);
    item = decode(2, 2, 150, 32, BY_SEQ_LENS);
    item.select.order = TOPKGEN_ORDER_SCORE;
    item.select.out_int64 = item.select.out_counts = true;
    item.workspace_rows = 2;
    ADD(CHUNKS, item);
}
