/* What the host and the kernels agree on. */
#ifndef TKG_DEVICE_PARAMS_H
#define TKG_DEVICE_PARAMS_H

#include <stdint.h>

#include "blocks/sizes.h"

enum { TKG_LINE_BYTES = 128 };

/* Paths that ordinary scores seldom take. Checks count them to prove that they ran. */
#define TKG_RARE_PATHS(X)                                                                          \
    X(CROWDED_BIN, "crowded bin")                                                                  \
    X(PLATEAU, "plateau")                                                                          \
    X(CROWDED_SAMPLE, "crowded sample")                                                            \
    X(TOO_FEW, "too few survivors")                                                                \
    X(TOO_MANY, "too many survivors")                                                              \
    X(FULL_COUNT, "full count")                                                                    \
    X(ORPHAN_ROW, "row missing from the plan")                                                     \
    X(FLOOR, "cut in the lowest scores")

#define TKG_RARE_ENUM(name, text) TKG_RARE_##name,
enum { TKG_RARE_PATHS(TKG_RARE_ENUM) TKG_RARE_COUNT };
#undef TKG_RARE_ENUM

enum { TKG_SCORES_F32, TKG_SCORES_BF16, TKG_SCORES_F16 };
enum { TKG_COUNTS_LENGTHS, TKG_COUNTS_ENDS, TKG_COUNTS_SEQUENCES };
/* A split call selects in each piece of a row, then among the pieces' winners. */
enum { TKG_PASS_WHOLE, TKG_PASS_PIECES, TKG_PASS_MERGE };

/* A plan is a header pair, then a pair for each n < rows: the row in slot n, and row n's slot.
 * Slots run from the longest row down; the header counts those that take a whole cluster. */
enum { TKG_PLAN_TEAM_ROWS = 0, TKG_PLAN_ROW_IN_SLOT = 2, TKG_PLAN_SLOT_OF_ROW = 3 };

/* A full kernel turns each score into its rank: a float whose larger key always wins. NaN bits of
 * either sign stand for what lies beyond the infinities; their low halves are 0, as in a bf16. */
#define TKG_ABOVE_ALL_BITS 0x7FC00000U
#define TKG_BELOW_ALL_BITS 0xFFA00000U
#define TKG_DROPPED_BITS 0xFFC00000U

typedef struct tkg_ranking {
    float sign;                     /* -1 selects the smallest */
    uint32_t nan_rank, masked_rank; /* the bits of the ranks of NaN and of -inf */
    uint32_t lowest_key;            /* that a rank can have */
    uint32_t dropped_key;           /* a winner with this key, the lowest, is left out; or 0 */
} tkg_ranking;

/* Fields that every row needs come first, to share constant-cache lines. */
typedef struct tkg_params {
    const void *scores;
    int64_t scores_pitch;
    const int32_t *counts; /* lengths, in the form that counts_form names; or NULL */
    const int32_t *row_starts;
    uint32_t width, k;
    uint32_t dtype;       /* TKG_SCORES_* */
    uint32_t counts_form; /* TKG_COUNTS_* */
    uint32_t tie_flip;    /* index ^ tie_flip is larger for the index that wins a tie */
    float zero;           /* added to a score: +0 merges the zeros, -0 keeps them apart */
    uint32_t score_shift; /* log2 of the bytes of a score */
    uint32_t is_usual;    /* see as_usual() */
    uint32_t regular;     /* every window starts on a 16-byte boundary, and so does every row end */
    uint32_t first_columns;  /* of the grid: those that are the first on their SMs */
    uint32_t plain_output;   /* one int32 column a winner, in index order, and nothing else */
    uint32_t releases_early; /* the next kernel, where both have PDL */
    uint32_t rows;
    uint32_t rows_at_once; /* on the GPU */

    int32_t *out;
    int64_t out_pitch;
    const int32_t *table;
    int64_t table_pitch;
    const int32_t *row_to_batch;
    const int32_t *table_starts;
    const int32_t *offsets;
    uint32_t table_rows, table_width;
    uint32_t page_shift;
    uint32_t pool_size;
    uint32_t pages_offset, pages_capacity; /* in shared memory */

    uint32_t pass;            /* TKG_PASS_* */
    uint32_t solo_max;        /* live length up to which a row takes one block */
    uint32_t rank_step;       /* 2^32 / blocks a row */
    uint32_t resident_max;    /* live length up to which a row is held in registers */
    uint32_t starts_on_lines; /* as regular, and windows start on cache lines */
    uint32_t ring_offset, ring_slots, evict_first;
    uint32_t kept_offset, kept_capacity; /* the survivors of the sieve */
    float team_sample_rate;              /* share of a row to sample, when a cluster keeps it */
    float solo_sample_rate;
    float margin;          /* in sigmas */
    float most_variance;   /* that a sample allows for: see share_aims() */
    int64_t scores_extent; /* elements from the tensor's first to its end */
    const int32_t *plan;

    uint32_t next_n, compress_ratio;
    uint32_t columns, tail_is_fixed;
    const int32_t *token_lens;
    int32_t *out_indices;
    int64_t out_indices_pitch;
    void *out_values;
    int64_t out_values_pitch;
    const int32_t *piece_indices; /* merging: the index that each candidate stands for */
    uint32_t pieces, least_piece;
    float retry_sample_rate, retry_margin;
    uint32_t *rare_counts;

    /* Planning. */
    int32_t *plan_out;
    uint32_t pool_clusters, pool_blocks, row_cost;
    float saturated_share; /* 1 / the blocks that saturate memory; 0 ignores crowding */

    /* Only full kernels read the rest. For them, k leaves out the kept ends, and out_pitch counts
     * 32-bit words. */
    tkg_ranking ranking;
    uint32_t keep_first, keep_last;
    uint32_t sorts;
    uint32_t out_is_wide;
    uint32_t page_stride;
    uint32_t value_columns;
    uint32_t entries_offset, entries_capacity;
    int32_t *out_counts;
    const void *given_scores; /* differs from scores only in a merge */
    int64_t given_pitch;

    /* The warp level. */
    uint32_t group_shift;  /* log2 of the lanes that share a row */
    uint32_t most_winners; /* of a row, rounded up to whole quads */
    uint32_t out_form;     /* TKG_AS_* */
} tkg_params;

#endif
