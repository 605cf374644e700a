#include "backends/cpu/cpu.h"

#include <pthread.h>
#include <stdatomic.h>

#include "backends/cpu/output.h"
#include "core/error.h"
#include "templates/ops/topk/cpu/row.h"

enum {
    MOST_THREADS = 256,
    /* Work is counted in scores read. Starting a thread takes about as long as this many. */
    WORK_PER_THREAD = 1 << 18,
    WORK_PER_WINNER = 32,
    CLAIMS_PER_THREAD = 16, /* enough to even out unequal rows, too few to contend */
};

typedef struct shared_job {
    const topkgen_args *args;
    tkg_cpu_row_function *select_row;
    int64_t rows_per_claim;
    _Atomic int64_t next_row;
} shared_job;

/* NULL unless this machine has the features that the unit is built with in gen/edges/cpu.py. */
static tkg_cpu_row_function *row_function(tkg_isa isa) {
#if defined(__x86_64__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512vl");
    if (isa == TKG_ISA_AVX512 && avx512) return tkg_cpu_row_avx512;
    if (isa == TKG_ISA_AVX2 && avx2) return tkg_cpu_row_avx2;
#endif
    return isa == TKG_ISA_PORTABLE ? tkg_cpu_row_portable : NULL;
}

const char *tkg_cpu_isa_name(tkg_isa isa) {
    static const char *const names[TKG_ISA_COUNT] = {"portable", "avx2", "avx512"};
    return (unsigned)isa < TKG_ISA_COUNT ? names[isa] : "unknown";
}

bool tkg_cpu_isa_available(tkg_isa isa) {
    return row_function(isa) != NULL;
}

tkg_isa tkg_cpu_best_isa(void) {
    if (tkg_cpu_isa_available(TKG_ISA_AVX512)) return TKG_ISA_AVX512;
    return tkg_cpu_isa_available(TKG_ISA_AVX2) ? TKG_ISA_AVX2 : TKG_ISA_PORTABLE;
}

static int64_t limit(int64_t value, int64_t most) {
    int64_t capped = value < most ? value : most;
    return capped > 0 ? capped : 0;
}

static int64_t given_length(const topkgen_args *args, int64_t row, int64_t start) {
    if (args->lengths) return args->lengths[row];
    if (args->row_ends) return args->row_ends[row] - start;
    if (!args->seq_lens) return args->width;
    int64_t later_rows = args->next_n - 1 - row % args->next_n;
    return (args->seq_lens[row / args->next_n] - later_rows) / args->compress_ratio;
}

static tkg_cpu_row window_of(const topkgen_args *args, int64_t row) {
    int64_t start = args->row_starts ? limit(args->row_starts[row], args->width) : 0;
    tkg_cpu_row window = {
        .length = (int32_t)limit(given_length(args, row, start), args->width - start),
        .k = args->k,
        .dtype = args->dtype,
        .ties_high = args->ties == TOPKGEN_TIES_HIGH,
        .zeros_ordered = args->zeros == TOPKGEN_ZEROS_ORDERED,
    };
    int64_t score_size = args->dtype == TOPKGEN_F32 ? 4 : 2;
    if (window.length > 0) /* rows of no width may have no address */
        window.scores =
            (const char *)args->scores + (row * args->scores_pitch + start) * score_size;
    return window;
}

static void run_row(const shared_job *job, int64_t row, tkg_cpu_scratch *scratch) {
    tkg_cpu_row window = window_of(job->args, row);
    if (window.length > window.k) {
        job->select_row(&window, scratch);
    } else {
        for (int32_t i = 0; i < window.length; i++)
            scratch->indices[i] = i;
    }
    tkg_cpu_write_row(job->args, row, &window, scratch->indices);
}

static void *run_rows(void *shared) {
    shared_job *job = shared;
    tkg_cpu_scratch scratch;
    for (;;) {
        int64_t first = atomic_fetch_add(&job->next_row, job->rows_per_claim);
        if (first >= job->args->rows) return NULL;
        for (int64_t row = first; row < first + job->rows_per_claim && row < job->args->rows; row++)
            run_row(job, row, &scratch);
    }
}

/* No more threads than the live rows can keep busy for longer than they take to start. */
static int useful_threads(const topkgen_args *args, int allowed) {
    int64_t most = limit(limit(allowed, MOST_THREADS), args->rows);
    if (most <= 1) return 1;
    int64_t work = 0;
    for (int64_t row = 0; row < args->rows && work < most * WORK_PER_THREAD; row++)
        work += window_of(args, row).length + (int64_t)args->k * WORK_PER_WINNER;
    int useful = (int)limit(work / WORK_PER_THREAD, most);
    return useful > 1 ? useful : 1;
}

topkgen_status tkg_cpu_select(const topkgen_args *checked, tkg_isa isa, int threads) {
    shared_job job = {.args = checked, .select_row = row_function(isa)};
    if (!job.select_row)
        return tkg_fail(TOPKGEN_NOT_BUILT, "this CPU cannot run %s code", tkg_cpu_isa_name(isa));
    threads = useful_threads(checked, threads);
    job.rows_per_claim = 1 + checked->rows / ((int64_t)threads * CLAIMS_PER_THREAD);

    /* If a thread cannot start, the others take its rows. */
    pthread_t workers[MOST_THREADS];
    int started = 0;
    while (started < threads - 1 && pthread_create(&workers[started], NULL, run_rows, &job) == 0)
        started++;
    run_rows(&job);
    while (started > 0)
        pthread_join(workers[--started], NULL);
    return TOPKGEN_OK;
}
