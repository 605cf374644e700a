/* topkgen: exact, repeatable top-k of score rows, and the sparse-attention indexer that scores keys
 * and selects among them, on a GPU or the CPU.
 *
 * Structs carry their size and only grow at the end, and 0 is every optional field's default,
 * so a program keeps working with later releases. Start from the _INIT macros. */
#ifndef TOPKGEN_H
#define TOPKGEN_H

#include <stddef.h>
#include <stdint.h>

#define TOPKGEN_VERSION_MAJOR 0
#define TOPKGEN_VERSION_MINOR 2
#define TOPKGEN_VERSION_PATCH 0

#define TOPKGEN_MAX_K 4096          /* of the plain kernels: a call may ask for more */
#define TOPKGEN_MAX_WIDTH (1 << 24) /* also the limit of k */
#define TOPKGEN_MAX_HEADS 64

/* As scores_pitch or table_pitch: every row is the first one. */
#define TOPKGEN_SAME_ROW INT64_MIN

#if defined(__GNUC__)
#define TOPKGEN_API __attribute__((visibility("default")))
#else
#define TOPKGEN_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum topkgen_status {
    TOPKGEN_OK = 0,
    TOPKGEN_INVALID_ARGUMENT = 1, /* nothing was launched or written */
    TOPKGEN_NO_DEVICE = 2,        /* no driver, or no such GPU */
    TOPKGEN_NOT_BUILT = 3,        /* this build has no code for the GPU, or for this k */
    TOPKGEN_BAD_TABLE = 4,        /* the tuning table is unreadable or damaged */
    TOPKGEN_OUT_OF_MEMORY = 5,
    TOPKGEN_CUDA_ERROR = 6
} topkgen_status;

/* A CUDA handle takes device pointers and a CPU handle host pointers, so the choice is explicit. */
enum { TOPKGEN_BACKEND_CUDA = 0, TOPKGEN_BACKEND_CPU = 1 };
enum { TOPKGEN_PDL_TUNED = 0, TOPKGEN_PDL_OFF = 1, TOPKGEN_PDL_ON = 2 };
enum { TOPKGEN_SHARED_GPU_DEFAULT = 0, TOPKGEN_SHARED_GPU_OFF = 1, TOPKGEN_SHARED_GPU_ON = 2 };
enum { TOPKGEN_F32 = 0, TOPKGEN_BF16 = 1, TOPKGEN_F16 = 2 };
enum { TOPKGEN_TIES_LOW = 0, TOPKGEN_TIES_HIGH = 1 };
enum { TOPKGEN_ZEROS_EQUAL = 0, TOPKGEN_ZEROS_ORDERED = 1 };
enum { TOPKGEN_TAIL_PACKED = 0, TOPKGEN_TAIL_FIXED = 1 };
enum { TOPKGEN_ORDER_INDEX = 0, TOPKGEN_ORDER_SCORE = 1 };
enum { TOPKGEN_NAN_LOW = 0, TOPKGEN_NAN_HIGH = 1 };

typedef struct topkgen_handle topkgen_handle;

typedef struct topkgen_options {
    size_t size;            /* sizeof(topkgen_options) */
    int32_t backend;        /* TOPKGEN_BACKEND_* */
    int32_t device;         /* CUDA device ordinal */
    int32_t cpu_threads;    /* threads that share a CPU call's rows; 0 means 1 */
    int32_t pdl;            /* TOPKGEN_PDL_*: programmatic dependent launch, where the GPU has it */
    const char *table_path; /* a tuning table; NULL means $TOPKGEN_TABLE, else the built-in one */
    /* TOPKGEN_SHARED_GPU_*: take only routes that can finish beside a kernel that holds up to 64
     * SMs; where there are at most 64, fewer than half of them. The default is
     * $TOPKGEN_SHARED_GPU, else off. */
    int64_t shared_gpu;
} topkgen_options;

/* Pitches count elements, and 0 means that rows are packed. Per-row arrays have `rows` entries. */
typedef struct topkgen_args {
    size_t size; /* sizeof(topkgen_args) */

    const void *scores; /* [rows, width] */
    int64_t rows;
    int64_t width;
    int64_t scores_pitch;
    int32_t dtype; /* TOPKGEN_F32, _BF16 or _F16 */
    int32_t k;     /* scores to select: pools, when pool_size is set */
    int32_t ties;  /* TOPKGEN_TIES_*: which index wins between equal scores */
    int32_t zeros; /* TOPKGEN_ZEROS_*: whether +0 outranks -0 */

    /* The window of each row. Give at most one of lengths, row_ends and seq_lens. */
    const int32_t *row_starts;
    const int32_t *lengths;
    const int32_t *row_ends;
    const int32_t *seq_lens; /* [rows / next_n] */
    int32_t next_n;          /* rows a request, with seq_lens; 0 means 1 */
    int32_t compress_ratio;  /* tokens a score, with seq_lens; 0 means 1 */

    int32_t *out; /* [rows, topkgen_columns()]: the winners, translated, then -1 */
    int64_t out_pitch;
    int32_t *out_indices; /* optional, shaped like out: the same, untranslated */
    int64_t out_indices_pitch;
    void *out_values; /* optional [rows, k] of dtype: the winners' own bits, then -inf */
    int64_t out_values_pitch;

    /* Translation. Give at most one of offsets and page_table. */
    const int32_t *offsets;
    const int32_t *page_table; /* [table_rows, table_width] */
    int64_t table_rows;
    int64_t table_width;
    int64_t table_pitch;
    const int32_t *row_to_batch; /* the table row of each score row */
    const int32_t *table_starts; /* the table column of each row's first page */
    int64_t page_size;           /* a power of two, at most 2^30; required with page_table */

    /* Pools: each score stands for pool_size tokens, and out holds tokens. */
    int32_t pool_size;         /* 0 means no pools */
    int32_t tail;              /* TOPKGEN_TAIL_*: after the last winner, or at k * pool_size */
    const int32_t *token_lens; /* adds the incomplete last pool, in pool_size - 1 more columns */

    /* Optional, for speed alone: their contents never change a result. The CPU ignores both. */
    const int32_t *plan; /* [rows + 1, 2], written by topkgen_plan() */
    void *workspace;     /* 16-byte aligned, and not shared by calls that may overlap */
    size_t workspace_bytes;

    int32_t order;       /* TOPKGEN_ORDER_*: ascending indices, or the best score first */
    int32_t smallest;    /* 1 selects the smallest scores */
    int32_t nan;         /* TOPKGEN_NAN_*: NaN counts as -inf, or as greater than +inf */
    int32_t drop_masked; /* 1: a score that counts as -inf is never selected */
    int32_t keep_first;  /* so many scores at the window's start always win, and count towards k */
    int32_t keep_last;   /* the same at its end */
    int64_t page_stride; /* slots from one page to the next; 0 means page_size */
    int64_t *out_int64;  /* in place of out, with out_pitch: translates in 64 bits */
    int32_t *out_counts; /* optional [rows]: the entries of out that are not -1 */

    /* 1: the stream's next kernel, if launched with PDL, starts only once the outputs are written.
     * With 0 it may start at once, and must wait for this call before it reads them. */
    int64_t release_late;
} topkgen_args;

/* score[r, j] = scale[j] * the sum over h of weights[r, h] * max(0, q[r, h] . key[j])
 *
 * q and the keys are fp8 e4m3. They, key_scales and the pitches of q and of pages are aligned to 16
 * bytes. Pitches count elements, and 0 means packed. */
typedef struct topkgen_index_args {
    size_t size; /* sizeof(topkgen_index_args) */

    const void *q; /* [rows, heads, head_dim] */
    int64_t rows;
    int64_t q_pitch;      /* from row to row */
    int32_t heads;        /* 1 to TOPKGEN_MAX_HEADS */
    int32_t head_dim;     /* 128; 0 means that too */
    const float *weights; /* [rows, heads] */
    int64_t weights_pitch;

    /* Dense keys are [width, head_dim], with key_scales. With key_table they are key_pages pages,
     * each of key_page_size keys and then their fp32 scales. */
    const void *keys;
    const float *key_scales;  /* [width] */
    int64_t width;            /* keys that a row can have: at most what key_table's rows hold */
    const int32_t *key_table; /* [key_table_rows, key_table_width] */
    int64_t key_table_rows;
    int64_t key_table_width;
    int64_t key_table_pitch;
    int64_t key_pages;
    int64_t key_page_pitch;      /* in bytes */
    int64_t key_page_size;       /* 64; 0 means that too */
    const int32_t *row_to_batch; /* each row's row of key_table, and of select->page_table */

    /* The window of each row, as in topkgen_args. */
    const int32_t *row_starts;
    const int32_t *lengths;
    const int32_t *row_ends;
    const int32_t *seq_lens;
    int32_t next_n; /* without row_to_batch, row r has row r / next_n of key_table */
    int32_t compress_ratio;

    /* For topkgen_index_scores(). */
    float *scores; /* [rows, width]: only the windows are written */
    int64_t scores_pitch;

    /* For topkgen_index_topk(). `select` has k, the outputs and every other option of
     * topkgen_select(), and leaves 0 its scores, shape, window, row_to_batch and workspace. */
    const topkgen_args *select;
    void *workspace; /* 16-byte aligned, and not shared by calls that may overlap */
    size_t workspace_bytes;

    int64_t release_late; /* as in topkgen_args; select->release_late does the same */
} topkgen_index_args;

#ifdef __cplusplus
#define TOPKGEN_SIZED_(type)                                                                       \
    ([] {                                                                                          \
        type zeroed = {};                                                                          \
        zeroed.size = sizeof(type);                                                                \
        return zeroed;                                                                             \
    }())
#else
#define TOPKGEN_SIZED_(type) {.size = sizeof(type)}
#endif
#define TOPKGEN_OPTIONS_INIT TOPKGEN_SIZED_(topkgen_options)
#define TOPKGEN_ARGS_INIT TOPKGEN_SIZED_(topkgen_args)
#define TOPKGEN_INDEX_ARGS_INIT TOPKGEN_SIZED_(topkgen_index_args)

/* Loads the kernels and the tuning table; call it outside graph capture. NULL options mean CUDA
 * device 0. A handle serves any number of threads and streams at once. */
TOPKGEN_API topkgen_status topkgen_create(const topkgen_options *options, topkgen_handle **handle);

/* Accepts NULL. Calls, launches and captured graphs must not outlive their handle. It joins the
 * threads that a CPU handle keeps between calls. After fork(), both processes may use and destroy
 * a CPU handle. */
TOPKGEN_API void topkgen_destroy(topkgen_handle *handle);

/* Selects. On a GPU it only enqueues on `stream` (a cudaStream_t or CUstream): it allocates
 * nothing, never synchronises, and may be captured. On the CPU it returns when done. */
TOPKGEN_API topkgen_status topkgen_select(topkgen_handle *handle, const topkgen_args *args,
                                          void *stream);

/* Writes a schedule for a batch of unequal rows into plan[rows + 1][2]. Run it once whenever the
 * lengths change, and pass it to every layer's call. Reads only rows, width, dtype, k and the
 * window fields of args. */
TOPKGEN_API topkgen_status topkgen_plan(topkgen_handle *handle, const topkgen_args *args,
                                        int32_t *plan, void *stream);

/* The workspace that lets a few very long rows use the whole GPU; 0 for most shapes.
 * Reads only rows, width, dtype and k. */
TOPKGEN_API topkgen_status topkgen_workspace_bytes(topkgen_handle *handle, const topkgen_args *args,
                                                   size_t *bytes);

/* Columns that a call writes to out: k, or k * pool_size, plus pool_size - 1 with token_lens. */
TOPKGEN_API int64_t topkgen_columns(const topkgen_args *args);

/* Writes the score of key j at column j, for each key in each row's window. It is called as
 * topkgen_select() is, and ignores select and the workspace. */
TOPKGEN_API topkgen_status topkgen_index_scores(topkgen_handle *handle,
                                                const topkgen_index_args *args, void *stream);

/* Writes what topkgen_select() would for those scores, which pass through the workspace a few rows
 * at a time. It is called as topkgen_select() is, and ignores scores. */
TOPKGEN_API topkgen_status topkgen_index_topk(topkgen_handle *handle,
                                              const topkgen_index_args *args, void *stream);

/* The workspace with which topkgen_index_topk() is fastest: at most 512 MiB. Less will do, down to
 * one row of scores. Reads only rows, heads, width, next_n, select->k, and whether key_table and
 * row_to_batch are NULL. */
TOPKGEN_API topkgen_status topkgen_index_workspace_bytes(topkgen_handle *handle,
                                                         const topkgen_index_args *args,
                                                         size_t *bytes);

/* Why this thread's last failed call failed. Never NULL; valid until its next failure. */
TOPKGEN_API const char *topkgen_last_error(void);

/* What topkgen_create() wants the user to know, such as a table tuned for older kernels, or "". */
TOPKGEN_API const char *topkgen_warning(const topkgen_handle *handle);

TOPKGEN_API const char *topkgen_status_name(topkgen_status status);

/* The loaded library's version, "major.minor.patch". */
TOPKGEN_API const char *topkgen_version(void);

#ifdef __cplusplus
}
#endif

#endif
