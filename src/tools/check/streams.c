/* Calls as an engine makes them: on two streams at once, with inputs that change between calls.
 * REPLAYS replays one graph; PDL follows a producer that releases its consumers before it writes;
 * BUSY runs beside a kernel that holds most SMs. */
#include "core/error.h"
#include "templates/tools/stress_params.h"
#include "tools/check/device.h"
#include "tools/check/gpu.h"

enum {
    LANES = 2,
    VARIANTS = 8,
    BATCH = 32, /* calls on a lane between two looks at the results */
    MOST_ROUNDS = 24,
    PRODUCER_BLOCKS = 8,
    PRODUCER_CYCLES = 100000,
    HOG_CYCLES = 2000000,
    SMS_LEFT_FREE = 8
};

/* One stream, and the buffers that its calls use. Each call gets the inputs of some variant. */
typedef struct lane {
    void *stream;
    tkg_problem *problems[VARIANTS];
    tkg_device_problem variants[VARIANTS], call;
    tkg_memory results; /* on the device: each call's outputs */
    int32_t variant_of_result[BATCH];
    tkg_attempt attempt;
    void *graph;
} lane;

typedef struct stage {
    tkg_session *session;
    const tkg_case *of;
    tkg_stream_kind kind;
    tkg_random random;
    lane lanes[LANES];
    bool failed;
} stage;

/* Those of every variant. */
static const tkg_array *arrays_of(const lane *on) {
    return on->problems[0]->arrays;
}

static uint8_t *result_at(const lane *on, int id, int slot) {
    return on->results.at[id] + (slot * arrays_of(on)[id].bytes);
}

/* The first variant has short rows, as when an engine captures; the second lane is narrower. */
static topkgen_status create_problems(stage *run, uint64_t seed) {
    for (int i = 0; i < LANES * VARIANTS; i++) {
        const tkg_variant variant = {
            .seed = seed + (uint64_t)i, .narrow = i >= VARIANTS, .short_rows = i % VARIANTS == 0};
        TKG_TRY(tkg_session_create_problem(run->session, run->of, variant,
                                           &run->lanes[i / VARIANTS].problems[i % VARIANTS]));
    }
    return TOPKGEN_OK;
}

static topkgen_status open_stage(stage *run) {
    for (lane *on = run->lanes; on < run->lanes + LANES; on++) {
        TKG_TRY(run->session->runtime->create_stream(&on->stream));
        for (int i = 0; i < VARIANTS; i++)
            TKG_TRY(tkg_device_problem_open(run->session, on->problems[i], on->stream,
                                            &on->variants[i]));
        TKG_TRY(tkg_device_problem_open(run->session, on->problems[0], on->stream, &on->call));
        for (int id = 0; id < TKG_MOST_ARRAYS; id++)
            if (arrays_of(on)[id].is_output)
                TKG_TRY(run->session->runtime->allocate((void **)&on->results.at[id],
                                                        BATCH * arrays_of(on)[id].bytes));
    }
    return TOPKGEN_OK;
}

static void drop_graph(const stage *run, lane *on) {
    run->session->runtime->destroy_graph(on->graph);
    on->graph = NULL;
}

static void close_stage(stage *run) {
    run->session->runtime->await_stream(run->session->stream);
    for (lane *on = run->lanes; on < run->lanes + LANES; on++) {
        if (on->stream) run->session->runtime->await_stream(on->stream);
        drop_graph(run, on);
        for (int i = 0; i < VARIANTS; i++)
            tkg_device_problem_close(&on->variants[i]);
        tkg_device_problem_close(&on->call);
        for (int id = 0; id < TKG_MOST_ARRAYS; id++)
            run->session->runtime->release(on->results.at[id]);
        run->session->runtime->destroy_stream(on->stream);
    }
}

/* The table's routes in the first rounds, and then any. False if none suits. */
static bool choose_attempt(stage *run, lane *on, int round) {
    tkg_attempt attempts[TKG_MOST_ATTEMPTS];
    const int32_t count = (run->kind == TKG_STREAM_PDL ? tkg_list_pdl_attempts : tkg_list_attempts)(
        run->session, on->problems[1], &run->random, attempts);
    if (count == 0) return false;
    on->attempt =
        attempts[round < 2 ? round % count : tkg_random_between(&run->random, 0, count - 1)];
    on->attempt.in_graph = run->kind == TKG_STREAM_REPLAYS || round % 2 == 1;
    return true;
}

/* The producer writes only a few inputs, so they take turns. The others are copied before it. */
static topkgen_status feed(stage *run, const lane *on, const tkg_device_problem *variant) {
    tkg_stress_params producer = {.cycles = PRODUCER_CYCLES};
    int produced = 0;
    const int first = tkg_random_between(&run->random, 0, TKG_MOST_ARRAYS - 1);
    for (int i = 0; i < TKG_MOST_ARRAYS; i++) {
        const int id = (first + i) % TKG_MOST_ARRAYS;
        const size_t bytes = arrays_of(on)[id].bytes;
        if (bytes == 0 || arrays_of(on)[id].is_output) continue;
        uint8_t *to = on->call.memory.at[id];
        const uint8_t *from = variant->memory.at[id];
        if (run->kind != TKG_STREAM_PDL || produced == TKG_STRESS_COPIES ||
            bytes % sizeof(uint32_t) != 0) {
            TKG_TRY(run->session->runtime->copy(to, from, bytes, TKG_ON_DEVICE, on->stream));
            continue;
        }
        producer.copies[produced].to = (uint32_t *)to;
        producer.copies[produced].from = (const uint32_t *)from;
        producer.copies[produced++].words = (uint32_t)(bytes / sizeof(uint32_t));
    }
    if (run->kind != TKG_STREAM_PDL) return TOPKGEN_OK;
    const tkg_launch grid = {.grid_x = PRODUCER_BLOCKS, .threads = TKG_STRESS_THREADS};
    return tkg_session_launch(run->session, &tkg_tools_stress, grid, &producer, sizeof producer,
                              on->stream);
}

static topkgen_status enqueue_call(stage *run, lane *on, int slot) {
    const int32_t step = tkg_random_between(&run->random, 1, VARIANTS - 1);
    const int32_t variant = ((slot > 0 ? on->variant_of_result[slot - 1] : 0) + step) % VARIANTS;
    on->variant_of_result[slot] = variant;
    TKG_TRY(tkg_device_poison_outputs(&on->call));
    TKG_TRY(feed(run, on, &on->variants[variant]));
    TKG_TRY(run->kind == TKG_STREAM_REPLAYS ? run->session->runtime->replay(on->graph, on->stream)
                                            : tkg_device_call(&on->call, &on->attempt));
    for (int id = 0; id < TKG_MOST_ARRAYS; id++)
        if (arrays_of(on)[id].is_output)
            TKG_TRY(run->session->runtime->copy(result_at(on, id, slot), on->call.memory.at[id],
                                                arrays_of(on)[id].bytes, TKG_ON_DEVICE,
                                                on->stream));
    return TOPKGEN_OK;
}

static topkgen_status enqueue_calls(stage *run, lane *on, int calls) {
    for (int slot = 0; slot < calls; slot++)
        TKG_TRY(enqueue_call(run, on, slot));
    return TOPKGEN_OK;
}

static topkgen_status start_hog(const stage *run) {
    const tkg_limits *limits = tkg_handle_limits(run->session->options->gpu);
    const int32_t held = limits->sm_count - SMS_LEFT_FREE;
    const tkg_launch grid = {.grid_x = (uint32_t)(held > 1 ? held : 1),
                             .threads = 32,
                             .shared_bytes = (uint32_t)limits->shared_per_block};
    tkg_stress_params hog = {.cycles = HOG_CYCLES};
    return tkg_session_launch(run->session, &tkg_tools_stress, grid, &hog, sizeof hog,
                              run->session->stream);
}

static topkgen_status enqueue_batch(stage *run, int calls) {
    if (run->kind == TKG_STREAM_BUSY) TKG_TRY(start_hog(run));
    if (run->kind == TKG_STREAM_REPLAYS || !run->lanes[0].attempt.in_graph) {
        for (int i = 0; i < calls * LANES; i++)
            TKG_TRY(enqueue_call(run, &run->lanes[i % LANES], i / LANES));
        return TOPKGEN_OK;
    }
    /* A graph has its own kind of edge between a producer and a PDL consumer. */
    for (lane *on = run->lanes; on < run->lanes + LANES; on++) {
        drop_graph(run, on);
        TKG_TRY(run->session->runtime->begin_capture(on->stream));
        TKG_TRY(run->session->runtime->end_capture(on->stream, enqueue_calls(run, on, calls),
                                                   &on->graph));
        TKG_TRY(run->session->runtime->replay(on->graph, on->stream));
    }
    return TOPKGEN_OK;
}

static topkgen_status check_results(stage *run, lane *on, int calls) {
    char how[TKG_ATTEMPT_TEXT_SIZE];
    char difference[TKG_DIFFERENCE_SIZE];
    tkg_session_running(run->session, run->of, tkg_attempt_text(run->session, &on->attempt, how));
    for (int slot = 0; slot < calls && !run->failed; slot++) {
        tkg_problem *problem = on->problems[on->variant_of_result[slot]];
        for (int id = 0; id < TKG_MOST_ARRAYS; id++)
            if (problem->arrays[id].is_output)
                TKG_TRY(run->session->runtime->copy(problem->actual.at[id], result_at(on, id, slot),
                                                    problem->arrays[id].bytes, TKG_TO_HOST,
                                                    on->stream));
        TKG_TRY(run->session->runtime->await_stream(on->stream));
        run->session->report->stream_runs[run->kind]++;
        problem->gpu_level = on->attempt.route.level;
        run->failed = !run->session->checker->is_solved(problem, difference);
        if (run->failed)
            tkg_session_failed(run->session, problem->of, how, &on->attempt.route, difference);
    }
    return TOPKGEN_OK;
}

static topkgen_status run_round(stage *run, int64_t calls) {
    for (lane *on = run->lanes; on < run->lanes + LANES; on++) {
        TKG_TRY(tkg_device_prepare(&on->call, &on->attempt, &run->random));
        if (run->kind != TKG_STREAM_REPLAYS) continue;
        drop_graph(run, on);
        TKG_TRY(run->session->runtime->begin_capture(on->stream));
        TKG_TRY(run->session->runtime->end_capture(
            on->stream, tkg_device_call(&on->call, &on->attempt), &on->graph));
    }
    for (; calls > 0 && !run->failed; calls -= BATCH) {
        const int batch = calls < BATCH ? (int)calls : BATCH;
        TKG_TRY(enqueue_batch(run, batch));
        for (lane *on = run->lanes; on < run->lanes + LANES; on++)
            TKG_TRY(check_results(run, on, batch));
    }
    return TOPKGEN_OK;
}

static topkgen_status run_rounds(stage *run, bool *ran) {
    const int64_t replays = run->session->options->replays;
    const int64_t lane_calls = (replays + LANES - 1) / LANES;
    const int64_t rounds = lane_calls / 2 < MOST_ROUNDS ? (lane_calls + 1) / 2 : MOST_ROUNDS;
    for (int round = 0; round < rounds && !run->failed; round++) {
        for (lane *on = run->lanes; on < run->lanes + LANES; on++)
            if (!choose_attempt(run, on, round)) return TOPKGEN_OK;
        *ran = true;
        /* The other kinds are slow by design, and need only a few calls a route. */
        TKG_TRY(
            run_round(run, run->kind == TKG_STREAM_REPLAYS ? (lane_calls + round) / rounds : 2));
    }
    return TOPKGEN_OK;
}

topkgen_status tkg_check_on_streams(tkg_session *session, const tkg_case *of, uint64_t seed,
                                    tkg_outcome *outcome) {
    stage run = {.session = session,
                 .of = of,
                 .kind = of->kind - session->checker->kind_count,
                 .random = tkg_random_for(seed, 1)};
    topkgen_status status = create_problems(&run, seed);
    if (status == TOPKGEN_OK) {
        outcome->rows = run.lanes[0].problems[0]->shape.rows;
        pthread_mutex_lock(&session->gpu_lock);
        status = open_stage(&run);
        if (status == TOPKGEN_OK) status = run_rounds(&run, &outcome->ran);
        if (status != TOPKGEN_OK)
            tkg_session_failed(session, of, "two streams", NULL, topkgen_last_error());
        close_stage(&run);
        tkg_session_running(session, of, NULL);
        pthread_mutex_unlock(&session->gpu_lock);
    }
    for (int i = 0; i < LANES * VARIANTS; i++)
        tkg_session_destroy_problem(run.lanes[i / VARIANTS].problems[i % VARIANTS]);
    return status;
}
