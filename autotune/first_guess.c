#include "autotune/first_guess.h"

#include <string.h>

#include "autotune/ladder.h"
#include "core/error.h"
#include "core/table_lines.h"
#include "ops/topk/operator.h"

static const struct {
    const char *gate;
    int32_t rows_above, rows; /* in percent of the SMs; 0 leaves it to the text */
    const char *text;
} guesses[] = {
    {"packed_4k", 0, 0, "max_rows=max"},
    {"packed_8k", 0, 0, "max_rows=max"},
    {"resident_4k", 0, 0, "max_rows=max"},
    {"resident_8k", 0, 0, "max_rows=max max_scores=12M"},
    {"resident_16k", 33, 100, ""},
    {"cluster_2k", 0, 9, "max_blocks=11"},
    {"cluster_4k", 0, 0, "max_rows=max max_load=200 max_blocks=8 few_rows=7"},
    {"cluster_8k", 0, 0, "max_rows=max max_load=200"},
    {"cluster_16k", 0, 0, "max_rows=max"},
    {"split", 0, 0, "max_rows=2 min_width=2M shape=384x1"},
    {"pool_1", 12, 75, "min_scores=32M shape=256x2 evict_above=100"},
    {"pool_2", 75, 400, "min_scores=8M shape=256x2 min_blocks=2 evict_above=100"},
    {"balance_1", 60, 100, "min_width=192K shape=512x1 min_blocks=2 max_blocks=2 evict_above=100"},
    {"balance_2", 100, 200, "min_width=192K shape=256x2 min_blocks=2 max_blocks=2 evict_above=100"},
    {"sieve_1", 0, 4, "shape=384x1"},
    {"sieve_2", 0, 50, "shape=256x2 long_slice=64K long_shape=384x1 min_fill=70"},
    {"sieve_3", 0, 59, "shape=256x2"},
    {"sieve_4", 0, 100, "shape=384x1"},
    {"sieve_5", 0, 200, "shape=256x2"},
    {"sieve_6", 0, 300, "shape=256x3"},
    {"sieve_7", 0, 0, "max_rows=max shape=256x3 long_slice=28K long_shape=256x2"},
};

static int32_t rung_of_rows(const tkg_gate *gate, int index, int32_t percent,
                            const tkg_limits *limits) {
    const tkg_ladder ladder = tkg_ladder_of(gate, index, limits);
    return tkg_rung_from(&ladder, (limits->sm_count * percent + 99) / 100);
}

topkgen_status tkg_first_guess(const tkg_limits *limits, tkg_thresholds *thresholds) {
    *thresholds = tkg_usual_thresholds(&tkg_topk);
    for (int index = 0; index < tkg_topk.gate_count; index++) {
        const tkg_gate *gate = &tkg_topk.gates[index];
        int32_t *at = thresholds->at[index];
        for (size_t i = 0; i < sizeof guesses / sizeof *guesses; i++) {
            if (strcmp(guesses[i].gate, gate->name) != 0) continue;
            if (guesses[i].rows_above)
                at[TKG_MIN_ROWS] = rung_of_rows(gate, TKG_MIN_ROWS, guesses[i].rows_above, limits);
            if (guesses[i].rows)
                at[TKG_MAX_ROWS] = rung_of_rows(gate, TKG_MAX_ROWS, guesses[i].rows, limits);
            tkg_scan scan = {guesses[i].text, guesses[i].text + strlen(guesses[i].text)};
            TKG_TRY(tkg_scan_thresholds(&scan, gate, at));
        }
    }
    return TOPKGEN_OK;
}
