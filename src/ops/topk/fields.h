/* Top-k's options, each declared once. The argument check, the Python binding and `topkgen select`
 * walk this list; rules between options are written out in each of them. */
#ifndef TKG_TOPK_FIELDS_H
#define TKG_TOPK_FIELDS_H

#include <stdbool.h>
#include <string.h>

#include "topkgen.h"

/* X(member of topkgen_args, kind, group, more of tkg_field)
 *
 * Add at the end: this is the order of the arguments of torch.ops.topkgen.topk_out. */
/* clang-format off */
#define TKG_TOPK_FIELDS(X)                                                                         \
    X(lengths, TKG_PER_ROW, TKG_GROUP_LENGTH, .clamped = true,                                     \
      .flag = "--lengths", .help = "each window's length")                                         \
    X(row_starts, TKG_PER_ROW, TKG_GROUP_START, .clamped = true,                                   \
      .flag = "--starts", .help = "where each window starts; indices count from there")            \
    X(row_ends, TKG_PER_ROW, TKG_GROUP_LENGTH, .clamped = true,                                    \
      .flag = "--ends", .help = "or where each window ends")                                       \
    X(seq_lens, TKG_PER_REQUEST, TKG_GROUP_LENGTH,                                                 \
      .flag = "--seq-lens", .help = "or each request's length in tokens, for speculative decode")  \
    X(next_n, TKG_NUMBER, TKG_GROUP_LENGTH, .least = 1, .most = INT32_MAX, .fallback = 1,          \
      .flag = "--next-n", .help = "rows a request, with --seq-lens (default 1)")                   \
    X(compress_ratio, TKG_NUMBER, TKG_GROUP_LENGTH, .least = 1, .most = INT32_MAX, .fallback = 1,  \
      .flag = "--compress-ratio", .help = "tokens a score, with --seq-lens (default 1)")           \
    X(offsets, TKG_PER_ROW, TKG_GROUP_OFFSETS,                                                     \
      .flag = "--offsets", .help = "add each row's offset to its indices")                         \
    X(page_table, TKG_PAGE_TABLE, TKG_GROUP_PAGES,                                                 \
      .flag = "--page-table", .help = "or map them through a [batch, pages] table")                \
    X(page_size, TKG_NUMBER, TKG_GROUP_PAGES, .least = 1, .most = 1 << 30, .own_check = true,      \
      .flag = "--page-size", .help = "tokens a page, a power of two")                              \
    X(row_to_batch, TKG_PER_ROW, TKG_GROUP_PAGES,                                                  \
      .flag = "--row-to-batch", .help = "each row's table row (default: its own number)")          \
    X(table_starts, TKG_PER_ROW, TKG_GROUP_PAGES,                                                  \
      .flag = "--table-starts", .help = "each row's first table column (default 0)")               \
    X(pool_size, TKG_NUMBER, TKG_GROUP_POOLS, .least = 1, .most = 1 << 23, .own_check = true,      \
      .flag = "--pool-size", .placeholder = "P",                                                   \
      .help = "each score stands for P tokens: select k pools and give their tokens")              \
    X(token_lens, TKG_PER_ROW, TKG_GROUP_POOLS,                                                    \
      .flag = "--token-lens",                                                                      \
      .help = "each row's tokens; adds its incomplete last pool, in P - 1 more columns")           \
    X(tail, TKG_CHOICE, TKG_GROUP_POOLS, TKG_WORDS("packed", "fixed"),                             \
      .flag = "--tail",                                                                            \
      .help = "put that pool after the last winner (default), or at column k * P")                 \
    X(ties, TKG_CHOICE, TKG_GROUP_RANKING, TKG_WORDS("low", "high"),                               \
      .flag = "--ties", .help = "which index wins between equal scores (default low)")             \
    X(zeros, TKG_CHOICE, TKG_GROUP_RANKING, TKG_WORDS("equal", "ordered"),                         \
      .flag = "--zeros", .help = "whether +0 outranks -0 (default equal)")                         \
    X(plan, TKG_SCHEDULE, TKG_GROUP_HINTS, .flag = NULL)                                           \
    X(out, TKG_OUT_INDICES, TKG_GROUP_OUTPUT, TKG_PITCH(out_pitch),                                \
      .flag = "--output", .letter = 'o', .help = "write the result here instead of printing it")   \
    X(out_indices, TKG_OUT_INDICES, TKG_GROUP_OUTPUT, TKG_PITCH(out_indices_pitch),                \
      .flag = "--indices", .help = "also write the untranslated indices")                          \
    X(out_values, TKG_OUT_VALUES, TKG_GROUP_OUTPUT, TKG_PITCH(out_values_pitch),                   \
      .flag = "--values", .help = "also write the selected scores, then -inf")                     \
    X(order, TKG_CHOICE, TKG_GROUP_RANKING, TKG_WORDS("index", "score"),                           \
      .flag = "--order", .help = "list the winners by index (default), or the best first")         \
    X(smallest, TKG_SWITCH, TKG_GROUP_RANKING, .most = 1, .opposite = "largest",                   \
      .flag = "--smallest", .help = "select the smallest scores")                                  \
    X(nan, TKG_CHOICE, TKG_GROUP_RANKING, TKG_WORDS("low", "high"),                                \
      .flag = "--nan", .help = "NaN counts as -inf (default), or as greater than +inf")            \
    X(drop_masked, TKG_SWITCH, TKG_GROUP_RANKING, .most = 1,                                       \
      .flag = "--drop-masked", .help = "never select a score that counts as -inf")                 \
    X(keep_first, TKG_NUMBER, TKG_GROUP_RANKING, .most = TOPKGEN_MAX_WIDTH,                        \
      .flag = "--keep-first", .help = "the window's first N always win, and count towards k")      \
    X(keep_last, TKG_NUMBER, TKG_GROUP_RANKING, .most = TOPKGEN_MAX_WIDTH,                         \
      .flag = "--keep-last", .help = "the same for its last N")                                    \
    X(page_stride, TKG_NUMBER, TKG_GROUP_PAGES, .least = 1, .most = INT32_MAX,                     \
      .flag = "--page-stride", .help = "slots from one page to the next (default: its size)")      \
    X(out_counts, TKG_OUT_COUNTS, TKG_GROUP_OUTPUT,                                                \
      .flag = "--counts", .help = "also write each row's number of entries that are not -1")       \
    X(release_late, TKG_SWITCH, TKG_GROUP_HINTS, .most = 1, .opposite = "release_early")
/* clang-format on */

/* Switches over a kind have no default, so that the compiler finds them all for a new one. */
typedef enum tkg_field_kind {
    TKG_NUMBER,
    TKG_SWITCH,      /* 0 or 1 */
    TKG_CHOICE,      /* the position of one of `words`; the first is the default */
    TKG_PER_ROW,     /* int32 [rows] */
    TKG_PER_REQUEST, /* int32 [rows / next_n] */
    TKG_PAGE_TABLE,  /* int32 [table_rows, table_width] */
    TKG_SCHEDULE,    /* int32 [rows + 1, 2] */
    TKG_OUT_INDICES, /* written: int32 [rows, topkgen_columns()]; out_int64 may stand in for out */
    TKG_OUT_VALUES,  /* written: [rows, k] of the scores' type */
    TKG_OUT_COUNTS   /* written: int32 [rows] */
} tkg_field_kind;

#define TKG_IS_SCALAR(kind) ((kind) <= TKG_CHOICE)
#define TKG_IS_OUTPUT(kind) ((kind) >= TKG_OUT_INDICES)
#define TKG_IS_INPUT(kind) (!TKG_IS_SCALAR(kind) && !TKG_IS_OUTPUT(kind))

/* Options that are checked together, in the order of the command line's help. */
enum {
    TKG_GROUP_RANKING = 1 << 0,
    TKG_GROUP_OUTPUT = 1 << 1,
    TKG_GROUP_START = 1 << 2,
    TKG_GROUP_LENGTH = 1 << 3,
    TKG_GROUP_OFFSETS = 1 << 4,
    TKG_GROUP_PAGES = 1 << 5, /* read only with page_table */
    TKG_GROUP_POOLS = 1 << 6,
    TKG_GROUP_HINTS = 1 << 7,
    TKG_ALL_GROUPS = (1 << 8) - 1,
    TKG_WINDOW_GROUPS = TKG_GROUP_START | TKG_GROUP_LENGTH /* what topkgen_plan() reads */
};

typedef struct tkg_field {
    const char *name; /* in C and in Python */
    size_t offset, bytes;
    tkg_field_kind kind;
    int group;

    /* A number. `least` is 0 or 1, and C takes 0 to mean `fallback`. Python's default is
     * `fallback`, or None if that is below `least`. */
    int32_t least, most, fallback;
    bool own_check; /* its range depends on other fields, so C and Python check it by hand */

    const char *opposite; /* of a switch that Python names by this, with True as the default */
    const char *words[5]; /* of a choice, then NULL */
    bool clamped;         /* the call clamps this array's entries to the row */
    const char *pitch_name;
    size_t pitch_offset;

    /* The command line, which leaves out an option that has no flag. */
    const char *flag, *help;
    const char *placeholder; /* for a number in the help, if not "N" */
    char letter;
} tkg_field;

#define TKG_WORDS(...)                                                                             \
    .words = {__VA_ARGS__}, .most = sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *) - 1
#define TKG_PITCH(member) .pitch_name = #member, .pitch_offset = offsetof(topkgen_args, member)

#define TKG_FIELD_ID(member, ...) TKG_FIELD_##member,
enum { TKG_TOPK_FIELDS(TKG_FIELD_ID) TKG_FIELD_COUNT };

#define TKG_FIELD_ENTRY(member, its_kind, its_group, ...)                                          \
    {#member,                                                                                      \
     offsetof(topkgen_args, member),                                                               \
     sizeof(((topkgen_args *)NULL)->member),                                                       \
     .kind = (its_kind),                                                                           \
     .group = (its_group),                                                                         \
     __VA_ARGS__},
static const tkg_field tkg_fields[] = {TKG_TOPK_FIELDS(TKG_FIELD_ENTRY)};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a term of a sum */
#define TKG_COUNT_OUTPUT(member, kind, ...) +TKG_IS_OUTPUT(kind)
enum { TKG_OUTPUT_FIELD_COUNT = TKG_TOPK_FIELDS(TKG_COUNT_OUTPUT) };

/* Code that runs in every call unrolls its loops over the list and inlines their bodies. They then
 * compile to what one would write for each field. */
#define TKG_FIELD_INLINE static inline __attribute__((always_inline))

TKG_FIELD_INLINE bool tkg_field_may_be_none(const tkg_field *field) {
    return !TKG_IS_SCALAR(field->kind) || field->fallback < field->least;
}

TKG_FIELD_INLINE int64_t tkg_field_number(const topkgen_args *args, const tkg_field *field) {
    const void *member = (const char *)args + field->offset;
    return field->bytes == sizeof(int64_t) ? *(const int64_t *)member : *(const int32_t *)member;
}

TKG_FIELD_INLINE void tkg_set_field_number(topkgen_args *args, const tkg_field *field,
                                           int32_t number) {
    void *member = (char *)args + field->offset;
    if (field->bytes == sizeof(int64_t)) {
        *(int64_t *)member = number;
    } else {
        *(int32_t *)member = number;
    }
}

TKG_FIELD_INLINE const void *tkg_field_array(const topkgen_args *args, const tkg_field *field) {
    const void *array = NULL;
    memcpy(&array, (const char *)args + field->offset, sizeof array);
    return array;
}

TKG_FIELD_INLINE void tkg_set_field_array(topkgen_args *args, const tkg_field *field,
                                          const void *array) {
    memcpy((char *)args + field->offset, &array, sizeof array);
}

TKG_FIELD_INLINE int64_t *tkg_field_pitch(topkgen_args *args, const tkg_field *field) {
    return (int64_t *)((char *)args + field->pitch_offset);
}

#endif
