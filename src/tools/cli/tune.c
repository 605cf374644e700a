#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "autotune/clock.h"
#include "autotune/index_fit.h"
#include "autotune/index_sweep.h"
#include "autotune/merge.h"
#include "autotune/table_write.h"
#include "core/handle.h"
#include "core/tuning.h"
#include "tools/cli/commands.h"
#include "tools/cli/file_uses.h"
#include "tools/cli/options.h"
#include "tools/cli/output_file.h"
#include "tools/cli/tune_request.h"

/* Each operator's timings come first. */
enum { TABLE_FILE = TKG_TUNED_OPERATORS, OUTPUT_COUNT };

/* All that a run owns; zero where it has not got that far. */
typedef struct tuner {
    tkg_track track;
    tkg_scope scope;
    tkg_timings timings;
    tkg_index_timings index_timings;
    tkg_origin origin;
    tkg_table replaced, fitted;
    char *path;
    tkg_output_file outputs[OUTPUT_COUNT];
} tuner;

static int report_last_error(void) {
    return tkg_cli_error("%s", topkgen_last_error());
}

static int open_gpu(const tkg_tune_request *asked, tuner *run) {
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.device = (int32_t)asked->device;
    options.table_path = asked->table;
    options.shared_gpu = asked->shared_gpu ? TOPKGEN_SHARED_GPU_ON : TOPKGEN_SHARED_GPU_OFF;
    tkg_track *track = &run->track;
    if (topkgen_create(&options, &track->handle) != TOPKGEN_OK ||
        tkg_timer_create(track->handle, &track->timer) != TOPKGEN_OK)
        return report_last_error();
    track->previous = tkg_handle_table(track->handle);
    track->notices = stderr;
    run->timings = tkg_timings_of(track->handle);
    run->index_timings.head = run->timings;
    run->index_timings.head.epoch = tkg_indexer.epoch;
    run->origin = run->timings.origin;
    run->scope = (tkg_scope){.most_rows = (int32_t)asked->most_rows,
                             .most_width = (int32_t)asked->most_width,
                             .quick = asked->quick};
    const tkg_limits *limits = tkg_handle_limits(track->handle);
    if (asked->shared_gpu && tkg_rows_to_tune_shared(limits) < run->scope.most_rows)
        run->scope.most_rows = tkg_rows_to_tune_shared(limits);
    return tkg_choose_ks(asked->ks, limits, &run->scope);
}

static int read_timings(const tkg_tune_request *asked, tuner *run) {
    const char *topk = asked->of[TKG_TUNE_TOPK].from;
    const char *indexer = asked->of[TKG_TUNE_INDEXER].from;
    if ((topk && tkg_timings_read(topk, &run->timings) != TOPKGEN_OK) ||
        (indexer && tkg_index_timings_read(indexer, &run->index_timings) != TOPKGEN_OK))
        return report_last_error();
    run->origin = topk ? run->timings.origin : run->index_timings.head.origin;
    if (indexer && !tkg_same_gpu(&run->origin, &run->index_timings.head.origin))
        return tkg_cli_error("%s and %s were timed on different GPUs", topk, indexer);
    return TKG_EXIT_OK;
}

static int report_wrong_outputs(const tkg_track *track) {
    return tkg_cli_error("%lld of %lld timed outputs were wrong; run 'topkgen verify'",
                         (long long)track->wrong, (long long)track->timed);
}

static int check_table(tuner *run, int op) {
    const topkgen_handle *handle = run->track.handle;
    const bool judged_before = run->track.timed > 0;
    tkg_verdict verdict;
    if ((op == TKG_TUNE_TOPK ? tkg_check_held_out : tkg_index_check_held_out)(
            &run->track, &run->scope, stdout, &verdict) != TOPKGEN_OK)
        return report_last_error();
    if (run->track.wrong > 0) return report_wrong_outputs(&run->track);
    if (verdict.shapes == 0 && judged_before) return TKG_EXIT_OK; /* the scope is too narrow */
    if (verdict.shapes == 0) return tkg_cli_error("no shape was timed");
    printf("%s, on %d held-out shapes%s: %.1f%% behind the best route in geometric mean, %.1f%% at "
           "worst\n",
           tkg_handle_table_name(handle), verdict.shapes,
           op == TKG_TUNE_TOPK ? "" : " of the indexer", 100 * (verdict.geometric_mean - 1),
           100 * (verdict.worst - 1));
    return TKG_EXIT_OK;
}

/* The new table may replace the one that it improves, but no other file that is read. */
static bool check_files(const tkg_tune_request *asked, const char *table_path) {
    tkg_file_use uses[] = {
        {"--from-timings", asked->of[TKG_TUNE_TOPK].from, TKG_READS},
        {"--from-index-timings", asked->of[TKG_TUNE_INDEXER].from, TKG_READS},
        {"--save-timings", asked->of[TKG_TUNE_TOPK].save, TKG_WRITES_TEXT},
        {"--save-index-timings", asked->of[TKG_TUNE_INDEXER].save, TKG_WRITES_TEXT},
        {"the new table", table_path, TKG_WRITES_TEXT},
        tkg_table_use(asked->table),
    };
    const int count = sizeof uses / sizeof *uses;
    if (!tkg_check_file_uses(uses, count - 1)) return false;
    if (!tkg_is_standard_output(table_path)) uses[count - 2].path = NULL;
    return tkg_check_file_uses(uses, count);
}

/* Before any timing, so that a wrong path wastes none. */
static int open_outputs(const tkg_tune_request *asked, tuner *run) {
    struct stat found;
    char name[TKG_TABLE_FILE_NAME_SIZE];
    const bool is_folder = stat(asked->output, &found) == 0 && S_ISDIR(found.st_mode);
    const bool has_slash = is_folder && asked->output[strlen(asked->output) - 1] == '/';
    if (asprintf(&run->path, "%s%s%s", asked->output, is_folder && !has_slash ? "/" : "",
                 is_folder ? tkg_table_file_name(&run->origin, name) : "") < 0) {
        run->path = NULL;
        return tkg_cli_error("out of memory");
    }
    if (!check_files(asked, run->path)) return TKG_EXIT_USAGE;
    if (!tkg_output_open(&run->outputs[TABLE_FILE], run->path)) return TKG_EXIT_FAILURE;
    for (int op = 0; op < TKG_TUNED_OPERATORS; op++)
        if (asked->of[op].save && !tkg_output_open(&run->outputs[op], asked->of[op].save))
            return TKG_EXIT_FAILURE;

    /* The table to beat, and to keep other sections from, is the one that is being replaced. */
    if (asked->refits && asked->table) {
        if (tkg_table_read(asked->table, &run->replaced) != TOPKGEN_OK) return report_last_error();
        run->track.previous = &run->replaced;
    } else if (!asked->table && stat(run->path, &found) == 0 && S_ISREG(found.st_mode) &&
               tkg_table_read(run->path, &run->replaced) == TOPKGEN_OK &&
               tkg_same_gpu(&run->replaced.origin, &run->origin)) {
        run->track.previous = &run->replaced;
    }
    return TKG_EXIT_OK;
}

static int measure(tuner *run, int op) {
    const double start = tkg_seconds_now();
    tkg_sweep_counts counts;
    run->track.timed = 0;
    const topkgen_status status =
        op == TKG_TUNE_TOPK
            ? tkg_sweep(&run->track, &run->scope, &run->timings, &counts)
            : tkg_index_sweep(&run->track, &run->scope, &run->index_timings, &counts);
    if (status != TOPKGEN_OK) return report_last_error();
    if (run->track.wrong > 0) return report_wrong_outputs(&run->track);
    tkg_cli_notice("%lld timings of %d shapes in %.0f s", (long long)run->track.timed, counts.timed,
                   tkg_seconds_now() - start);
    if (counts.timed < counts.planned)
        tkg_cli_notice("to keep within --seconds %g, %d shapes were left out", run->scope.seconds,
                       counts.planned - counts.timed);
    return TKG_EXIT_OK;
}

static void print_gains(const tuner *run) {
    fprintf(stderr, "%5s %4s %-7s %6s %6s %9s %7s\n", "k", "bits", "planned", "shapes", "rules",
            "speed-up", "/ best");
    const tkg_part *part = run->fitted.parts;
    for (int32_t i = 0; i < part->section_count; i++) {
        const tkg_section *section = &part->sections[i];
        const tkg_gain gain = tkg_section_gain(&run->timings, part, section->calls);
        char k[16] = "any";
        if (section->calls.k != TKG_ANY_K) (void)snprintf(k, sizeof k, "%d", section->calls.k);
        fprintf(stderr, "%5s %4d %-7s %6d %6d %8.3fx %7.3f\n", k, section->calls.bits,
                section->calls.planned ? "yes" : "no", gain.cells, section->rule_count,
                gain.over_previous, gain.from_best);
    }
    fprintf(stderr, "The speed-up is over the routes in use when these shapes were timed.\n");
}

static int keep_other_sections(tuner *run) {
    const tkg_table *previous = run->track.previous;
    tkg_table *fitted = &run->fitted;
    if (!previous || !tkg_same_gpu(&previous->origin, &fitted->origin)) return TKG_EXIT_OK;
    /* The head's driver and toolkit are those of top-k's timings. */
    if (!tkg_find_part(fitted, &tkg_topk, false) && tkg_find_part(previous, &tkg_topk, false))
        fitted->origin = previous->origin;
    tkg_kept kept;
    if (tkg_keep_the_rest(previous, fitted, &kept) != TOPKGEN_OK) return report_last_error();
    if (kept.sections > 0)
        tkg_cli_notice("kept %d sections of the previous table%s", kept.sections,
                       kept.stale ? ", and with them its mark of older kernels" : "");
    return TKG_EXIT_OK;
}

static int fit_indexer(tuner *run) {
    tkg_gain gain;
    if (tkg_index_fit(&run->index_timings, &run->fitted, &gain) != TOPKGEN_OK)
        return report_last_error();
    fprintf(
        stderr,
        "The indexer, on %d shapes: %.3fx as fast as untuned, and %.3f of the best routes' time.\n",
        gain.cells, gain.over_previous, gain.from_best);
    return TKG_EXIT_OK;
}

static int write_table(const tkg_tune_request *asked, tuner *run) {
    run->fitted.origin = run->origin;
    const bool has_topk = asked->of[TKG_TUNE_TOPK].wanted;
    if (has_topk && tkg_fit(&run->timings, &run->fitted) != TOPKGEN_OK) return report_last_error();
    if (has_topk ? run->fitted.parts->section_count == 0 : run->index_timings.count == 0)
        return tkg_cli_error("no shape was timed, so there is no table");
    if (has_topk) print_gains(run);
    if (run->index_timings.count > 0 && fit_indexer(run) != TKG_EXIT_OK) return TKG_EXIT_FAILURE;
    if (keep_other_sections(run) != TKG_EXIT_OK) return TKG_EXIT_FAILURE;
    tkg_table_write(&run->fitted, run->outputs[TABLE_FILE].stream);
    FILE *topk = run->outputs[TKG_TUNE_TOPK].stream,
         *indexer = run->outputs[TKG_TUNE_INDEXER].stream;
    if (topk) tkg_timings_write(&run->timings, topk);
    if (indexer) tkg_index_timings_write(&run->index_timings, indexer);
    if (!tkg_output_commit(run->outputs, OUTPUT_COUNT)) return TKG_EXIT_FAILURE;
    if (!run->outputs[TABLE_FILE].sink)
        tkg_cli_notice("wrote %s; build it in from autotune/tables/, or name it in $TOPKGEN_TABLE",
                       run->path);
    return TKG_EXIT_OK;
}

static int tune(const tkg_tune_request *asked, tuner *run) {
    int status = (asked->refits ? read_timings : open_gpu)(asked, run);
    if (status != TKG_EXIT_OK) return status;
    if (asked->shared_gpu && run->scope.most_rows == 0) {
        tkg_cli_notice("nothing to tune: on this GPU, shared_gpu rules out no route");
        return TKG_EXIT_OK;
    }
    if (!asked->check)
        status = open_outputs(asked, run);
    else if (topkgen_warning(run->track.handle)[0])
        tkg_cli_notice("%s", topkgen_warning(run->track.handle));
    for (int op = 0; op < TKG_TUNED_OPERATORS && !asked->refits; op++) {
        run->scope.seconds = asked->of[op].seconds;
        if (status == TKG_EXIT_OK && asked->of[op].wanted)
            status = (asked->check ? check_table : measure)(run, op);
    }
    return status == TKG_EXIT_OK && !asked->check ? write_table(asked, run) : status;
}

int tkg_command_tune(int argc, char **argv) {
    tkg_tune_request asked;
    int status = TKG_EXIT_OK;
    if (!tkg_parse_tune_request(argc, argv, &asked, &status)) return status;

    tuner run = {0};
    status = tune(&asked, &run);
    for (int i = 0; i < OUTPUT_COUNT; i++)
        tkg_output_close(&run.outputs[i]);
    free(run.path);
    tkg_table_free(&run.fitted);
    tkg_table_free(&run.replaced);
    tkg_timings_free(&run.timings);
    tkg_index_timings_free(&run.index_timings);
    tkg_timer_destroy(run.track.timer);
    topkgen_destroy(run.track.handle);
    return status;
}
