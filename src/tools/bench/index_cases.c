#include "tools/bench/index_cases.h"

#define NAME(id, name) name,
const char *const tkg_phase_names[] = {TKG_PHASES(NAME) NULL};
#undef NAME

enum { K = 1 << 10, M = 1 << 20 };

int32_t tkg_request_keys(const tkg_index_case *of, int32_t request) {
    const int32_t keys = tkg_pattern_length(of->lengths, request, of->requests, of->keys);
    const int32_t rows = of->rows / of->requests;
    const int32_t least = rows < of->keys ? rows : of->keys;
    return keys > least ? keys : least;
}

int64_t tkg_index_width(const tkg_index_case *of) {
    if (of->phase != TKG_PHASE_PREFILL) return of->keys;
    int64_t width = 0;
    for (int32_t request = 0; request < of->requests; request++)
        width += tkg_request_keys(of, request);
    return width;
}

static void list_prefill(tkg_index_cases *cases) {
    for (int32_t heads = 64; heads >= 32; heads /= 2)
        for (int32_t rows = 4 * K; rows <= 8 * K; rows *= 2)
            for (int32_t keys = 8 * K; keys <= 128 * K; keys *= 4)
                cases->at[cases->count++] =
                    (tkg_index_case){TKG_PHASE_PREFILL, heads, 1, rows, keys, TKG_LENGTHS_FULL};
}

static void list_decode(tkg_index_cases *cases) {
    const int32_t batches[] = {1, 8, 32, 128};
    for (int32_t heads = 64; heads >= 32; heads /= 2)
        for (int32_t next_n = 1; next_n <= 2; next_n++)
            for (size_t i = 0; i < sizeof batches / sizeof *batches; i++)
                for (int32_t keys = 8 * K; keys <= 128 * K; keys *= 4)
                    cases->at[cases->count++] =
                        (tkg_index_case){TKG_PHASE_DECODE,    heads, batches[i],
                                         batches[i] * next_n, keys,  TKG_LENGTHS_FULL};
}

static void list_mixed(tkg_index_cases *cases) {
    static const tkg_index_case mixed[] = {
        {TKG_PHASE_DECODE, 64, 8, 8, 256 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_DECODE, 64, 32, 32, 256 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_DECODE, 64, 128, 128, 256 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_DECODE, 32, 32, 64, 256 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_DECODE, 64, 1, 4, 32 * K, TKG_LENGTHS_FULL},
        {TKG_PHASE_DECODE, 64, 32, 128, 32 * K, TKG_LENGTHS_FULL},
        {TKG_PHASE_DECODE, 64, 32, 128, 256 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_DECODE, 64, 32, 256, 32 * K, TKG_LENGTHS_FULL},
        {TKG_PHASE_DECODE, 32, 8, 64, 256 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_PREFILL, 64, 4, 4 * K, 128 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_PREFILL, 32, 16, 8 * K, 64 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_PAGED_PREFILL, 64, 4, 4 * K, 128 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_PAGED_PREFILL, 32, 16, 8 * K, 64 * K, TKG_LENGTHS_SERVING},
        {TKG_PHASE_PAGED_PREFILL, 64, 1, 4 * K, 32 * K, TKG_LENGTHS_FULL},
        {TKG_PHASE_PREFILL, 64, 1, 16 * K, M, TKG_LENGTHS_FULL},
    };
    for (size_t i = 0; i < sizeof mixed / sizeof *mixed; i++)
        cases->at[cases->count++] = mixed[i];
}

const tkg_index_suite tkg_index_suites[] = {
    {"index-prefill", list_prefill},
    {"index-decode", list_decode},
    {"index-mixed", list_mixed},
};
