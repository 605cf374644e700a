/* Tells the user how far a benchmark has come. */
#ifndef TKG_PROGRESS_H
#define TKG_PROGRESS_H

#include <unistd.h>

#include "tools/bench/run.h"

typedef struct tkg_progress {
    const tkg_bench_request *request;
    const char *suite;
    int begun, count; /* cases of all lists */
} tkg_progress;

static inline bool tkg_progress_is_live(const tkg_progress *progress) {
    return progress->request->progress && isatty(fileno(progress->request->progress));
}

static inline void tkg_begin_list(tkg_progress *progress, const char *suite, int cases,
                                  void (*print_header)(FILE *stream)) {
    FILE *table = progress->request->table;
    progress->suite = suite;
    if (!table) return;
    fprintf(table, "\n%s (cases %d to %d of %d)\n", suite, progress->begun + 1,
            progress->begun + cases, progress->count);
    print_header(table);
}

static inline void tkg_begin_case(tkg_progress *progress, bool first_of_list) {
    const bool live = tkg_progress_is_live(progress);
    progress->begun++;
    if (live || (progress->request->progress && first_of_list))
        fprintf(progress->request->progress, "%s: case %d of %d%s", progress->suite,
                progress->begun, progress->count, live ? "\033[K\r" : "\n");
}

static inline void tkg_end_case(const tkg_progress *progress) {
    const tkg_bench_request *request = progress->request;
    /* So that an interrupted run still shows what it measured. */
    if (request->table) fflush(request->table);
    if (progress->begun == progress->count && tkg_progress_is_live(progress))
        fputs("\033[K", request->progress);
}

#endif
