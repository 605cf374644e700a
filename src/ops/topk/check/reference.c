#include "ops/topk/check/reference.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    double score;       /* a double, so that no score is subnormal and flush-to-zero is harmless */
    int32_t nudge;      /* -1 for a -0 that ranks below +0, 1 for a NaN above +inf, else 0 */
    int32_t preference; /* between equal scores the larger one wins */
    int32_t index;
    bool is_kept;
} entry;

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    if (value < least) return least;
    return value > most ? most : value;
}

static size_t score_size(const topkgen_args *args) {
    return args->dtype == TOPKGEN_F32 ? 4 : 2;
}

static int64_t row_start(int64_t row, int64_t pitch) {
    return pitch == TOPKGEN_SAME_ROW ? 0 : row * pitch;
}

static const char *score_at(const topkgen_args *args, int64_t row, int64_t column) {
    return (const char *)args->scores +
           (row_start(row, args->scores_pitch) + column) * score_size(args);
}

/* The value of an IEEE 754 bit pattern. */
static double decode(uint32_t bits, int exponent_bits, int fraction_bits) {
    int all_ones = (1 << exponent_bits) - 1;
    int bias = all_ones / 2;
    uint32_t fraction = bits & ((1U << fraction_bits) - 1);
    int exponent = (int)(bits >> fraction_bits) & all_ones;
    double sign = bits >> (exponent_bits + fraction_bits) ? -1.0 : 1.0;
    if (exponent == all_ones) return fraction ? NAN : sign * INFINITY;
    if (exponent == 0) return sign * ldexp(fraction, 1 - bias - fraction_bits);
    return sign * ldexp(fraction + (1U << fraction_bits), exponent - bias - fraction_bits);
}

static double score_value(int32_t dtype, const char *at) {
    if (dtype == TOPKGEN_F32) {
        uint32_t bits;
        memcpy(&bits, at, sizeof bits);
        return decode(bits, 8, 23);
    }
    uint16_t bits;
    memcpy(&bits, at, sizeof bits);
    return dtype == TOPKGEN_BF16 ? decode(bits, 8, 7) : decode(bits, 5, 10);
}

static int best_first(const void *left, const void *right) {
    const entry *a = left, *b = right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    if (a->nudge != b->nudge) return b->nudge - a->nudge;
    return b->preference - a->preference;
}

static int kept_then_best(const void *left, const void *right) {
    const entry *a = left, *b = right;
    return a->is_kept != b->is_kept ? b->is_kept - a->is_kept : best_first(a, b);
}

static int lowest_index_first(const void *left, const void *right) {
    const entry *a = left, *b = right;
    return a->index - b->index;
}

static int64_t window_length(const topkgen_args *args, int64_t row, int64_t start) {
    int64_t length = args->width - start;
    if (args->lengths) length = args->lengths[row];
    if (args->row_ends) length = args->row_ends[row] - start;
    if (args->seq_lens) {
        int64_t request_tokens = args->seq_lens[row / args->next_n];
        int64_t tokens = request_tokens - args->next_n + row % args->next_n + 1;
        length = tokens < 0 ? 0 : tokens / args->compress_ratio;
    }
    return clamp(length, 0, args->width - start);
}

/* Leaves the winners at the front of `entries`, in their order, and returns how many. */
static int64_t find_winners(const topkgen_args *args, int64_t row, int64_t start, int64_t length,
                            entry *entries) {
    const int32_t sign = args->smallest ? -1 : 1;
    int64_t candidates = 0;
    for (int32_t i = 0; i < length; i++) {
        double score = score_value(args->dtype, score_at(args, row, start + i));
        int32_t nudge =
            args->zeros == TOPKGEN_ZEROS_ORDERED && score == 0 && signbit(score) ? -1 : 0;
        if (isnan(score)) {
            nudge = args->nan == TOPKGEN_NAN_HIGH;
            score = nudge ? INFINITY : -INFINITY;
        }
        const bool is_kept = i < args->keep_first || i >= length - args->keep_last;
        if (args->drop_masked && score == -INFINITY && !is_kept) continue;
        entries[candidates++] = (entry){.score = sign * score,
                                        .nudge = sign * nudge,
                                        .preference = args->ties == TOPKGEN_TIES_HIGH ? i : -i,
                                        .index = i,
                                        .is_kept = is_kept};
    }
    int64_t count = candidates < args->k ? candidates : args->k;
    qsort(entries, (size_t)candidates, sizeof *entries, kept_then_best);
    qsort(entries, (size_t)count, sizeof *entries,
          args->order == TOPKGEN_ORDER_SCORE ? best_first : lowest_index_first);
    return count;
}

static int64_t translate(const topkgen_args *args, int64_t row, int64_t index) {
    if (index < 0) return -1;
    if (args->offsets) return index + args->offsets[row];
    if (!args->page_table) return index;
    int64_t batch = args->row_to_batch ? args->row_to_batch[row] : row;
    int64_t column = (args->table_starts ? args->table_starts[row] : 0) + index / args->page_size;
    if (batch < 0 || batch >= args->table_rows) return -1;
    if (column < 0 || column >= args->table_width) return -1;
    int64_t page = args->page_table[row_start(batch, args->table_pitch) + column];
    return page * args->page_stride + index % args->page_size;
}

/* Returns the entry as it was stored. */
static int64_t store(const topkgen_args *args, int64_t place, int64_t translated) {
    if (args->out_int64) return args->out_int64[place] = translated;
    return args->out[place] = (int32_t)(uint32_t)translated;
}

/* Without pools pool_size is 1, and a token is an index. */
static void write_tokens(const topkgen_args *args, int64_t row, int64_t length,
                         const entry *winners, int64_t count) {
    int64_t pool = args->pool_size;
    int64_t columns = args->k * pool + (args->token_lens ? pool - 1 : 0);
    int64_t tail = args->token_lens && args->token_lens[row] > 0 ? args->token_lens[row] % pool : 0;
    int64_t tail_column = (args->tail == TOPKGEN_TAIL_FIXED ? args->k : count) * pool;
    int32_t valid = 0;
    for (int64_t c = 0; c < columns; c++) {
        int64_t token = -1;
        if (c < count * pool) token = winners[c / pool].index * pool + c % pool;
        if (c >= tail_column && c < tail_column + tail) token = length * pool + (c - tail_column);
        valid += store(args, row * args->out_pitch + c, translate(args, row, token)) != -1;
        if (args->out_indices)
            args->out_indices[row * args->out_indices_pitch + c] = (int32_t)token;
    }
    if (args->out_counts) args->out_counts[row] = valid;
}

static void write_values(const topkgen_args *args, int64_t row, int64_t start, const entry *winners,
                         int64_t count) {
    static const uint32_t f32_minus_infinity = 0xFF800000;
    static const uint16_t bf16_minus_infinity = 0xFF80, f16_minus_infinity = 0xFC00;
    const void *padding = &f32_minus_infinity;
    if (args->dtype == TOPKGEN_BF16) padding = &bf16_minus_infinity;
    if (args->dtype == TOPKGEN_F16) padding = &f16_minus_infinity;
    size_t size = score_size(args);
    for (int64_t c = 0; c < args->k; c++) {
        char *slot = (char *)args->out_values + (row * args->out_values_pitch + c) * size;
        memcpy(slot, c < count ? score_at(args, row, start + winners[c].index) : padding, size);
    }
}

bool tkg_reference(const topkgen_args *checked) {
    for (int64_t row = 0; row < checked->rows; row++) {
        int64_t start =
            clamp(checked->row_starts ? checked->row_starts[row] : 0, 0, checked->width);
        int64_t length = window_length(checked, row, start);
        entry *entries = calloc((size_t)length + 1, sizeof *entries);
        if (!entries) return false;
        int64_t count = find_winners(checked, row, start, length, entries);
        write_tokens(checked, row, length, entries, count);
        if (checked->out_values) write_values(checked, row, start, entries, count);
        free(entries);
    }
    return true;
}
