/* The options of `topkgen tune`. Functions that return an exit status print any error. */
#ifndef TKG_TUNE_REQUEST_H
#define TKG_TUNE_REQUEST_H

#include "autotune/sweep.h"

enum { TKG_TUNE_TOPK, TKG_TUNE_INDEXER, TKG_TUNED_OPERATORS };

typedef struct tkg_tune_request {
    const char *output, *table, *ks;
    int64_t device, most_rows, most_width;
    bool quick, check, shared_gpu;
    bool refits; /* from saved timings alone */
    struct {
        bool wanted;
        double seconds;
        const char *save, *from; /* its timings */
    } of[TKG_TUNED_OPERATORS];
} tkg_tune_request;

/* As tkg_parse_options(). */
bool tkg_parse_tune_request(int argc, char **argv, tkg_tune_request *asked, int *status);

/* Sets the scope's ks from the text of -k, which may be NULL. Returns an exit status. */
int tkg_choose_ks(const char *list, const tkg_limits *limits, tkg_scope *scope);

/* Larger batches take no cluster that a shared GPU rules out. 0 if no batch does. */
int32_t tkg_rows_to_tune_shared(const tkg_limits *limits);

#endif
