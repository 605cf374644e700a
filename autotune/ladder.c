#include "autotune/ladder.h"

static void add(tkg_ladder *ladder, int32_t value) {
    int at = 0;
    while (at < ladder->count && ladder->at[at] < value)
        at++;
    if (at < ladder->count && ladder->at[at] == value) return;
    for (int i = ladder->count++; i > at; i--)
        ladder->at[i] = ladder->at[i - 1];
    ladder->at[at] = value;
}

static void add_octaves(tkg_ladder *ladder, int32_t from, int32_t to, int32_t steps) {
    for (int32_t octave = from; octave < to; octave *= 2)
        for (int32_t step = 0; step < steps; step++)
            add(ladder, octave + octave / steps * step);
}

/* Mostly where clusters or blocks stop fitting on the GPU at once. */
static void add_rows(tkg_ladder *ladder, const tkg_limits *limits) {
    for (int blocks = 2; blocks <= TKG_LARGEST_CLUSTER; blocks++) {
        add(ladder, limits->clusters[blocks]);
        add(ladder, 2 * limits->clusters[blocks]);
    }
    static const int32_t quarter_waves[] = {3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32, 48};
    for (size_t i = 0; i < sizeof quarter_waves / sizeof *quarter_waves; i++)
        add(ladder, limits->sm_count * quarter_waves[i] / 4);

    /* A round number just below one of those gives way to it. Timings seldom fall between the two,
     * so gates that ended and began there would leave a gap that nothing shows. */
    const tkg_ladder edges = *ladder;
    tkg_ladder round = {0};
    add_octaves(&round, 1, 128, 2);
    for (const int32_t *rows = round.at; rows < round.at + round.count; rows++) {
        const int32_t edge = tkg_rung_from(&edges, *rows);
        if (edge < *rows || edge > *rows + *rows / 20) add(ladder, *rows);
    }
}

tkg_ladder tkg_ladder_of(const tkg_gate *gate, int index, const tkg_limits *limits) {
    const tkg_threshold *threshold = tkg_gate_threshold(gate, index);
    static const int32_t percents[] = {50,  60,  70,  75,  80,  85,  90,  100,
                                       110, 125, 150, 200, 250, 300, 400, 600};
    tkg_ladder ladder = {0};
    switch (threshold->unit) {
    case TKG_UNIT_ROWS:
        add_rows(&ladder, limits);
        for (int i = 0; index == TKG_MIN_ROWS && i < ladder.count; i++)
            ladder.at[i]++;
        break;
    case TKG_UNIT_WIDTH:
        add_octaves(&ladder, 2 << 10, 128 << 10, 4);
        add_octaves(&ladder, 128 << 10, 4 << 20, 2);
        break;
    case TKG_UNIT_SCORES:
        add_octaves(&ladder, 64 << 10, 128 << 20, 2);
        break;
    case TKG_UNIT_BLOCKS:
        for (int32_t blocks = 1; blocks <= TKG_LARGEST_CLUSTER; blocks++)
            add(&ladder, blocks);
        return ladder;
    case TKG_UNIT_PERCENT:
        for (size_t i = 0; i < sizeof percents / sizeof *percents; i++)
            add(&ladder, percents[i]);
        break;
    case TKG_UNIT_NUMBER:
        break;
    case TKG_UNIT_CHOICE:
        while (threshold->choices[ladder.count])
            add(&ladder, ladder.count);
        return ladder;
    }
    add(&ladder, threshold->usual);
    add(&ladder, TKG_NO_BOUND);
    return ladder;
}

int32_t tkg_rung_from(const tkg_ladder *ladder, int64_t value) {
    int at = 0;
    while (at < ladder->count - 1 && ladder->at[at] < value)
        at++;
    return ladder->at[at];
}
