#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "autotune/clock.h"
#include "autotune/fit.h"
#include "autotune/merge.h"
#include "autotune/sweep.h"
#include "autotune/table_write.h"
#include "core/handle.h"
#include "core/scan.h"
#include "core/tuning.h"
#include "tools/cli/commands.h"
#include "tools/cli/options.h"
#include "tools/cli/output_file.h"

enum { FULL_SECONDS = 170, QUICK_SECONDS = 20, CHECK_SECONDS = 20 };

typedef struct request {
    const char *output, *table, *ks, *save, *from;
    int64_t device, most_rows, most_width;
    double seconds;
    bool quick, check;
} request;

/* All that a run owns; zero where it has not got that far. */
typedef struct tuner {
    tkg_track track;
    tkg_scope scope;
    tkg_timings timings;
    tkg_table replaced, fitted;
    char *path;
    tkg_output_file table_file, timings_file;
} tuner;

static int report_last_error(void) {
    return tkg_cli_error("%s", topkgen_last_error());
}

static bool is_built(const tkg_limits *limits, int32_t k) {
    return tkg_k_is_built(&tkg_topk, k, limits->kernels, limits->kernel_count);
}

static int choose_ks(const char *list, const tkg_limits *limits, tkg_scope *scope) {
    const int32_t *classes = tkg_topk.ks;
    const int count = tkg_topk.k_count;
    bool wanted[TKG_MAX_K_CLASSES] = {false};
    tkg_scan scan = {list, list ? list + strlen(list) : NULL};
    for (bool more = list != NULL; more; more = tkg_scan_take(&scan, ",")) {
        int32_t k = TKG_ANY_K;
        if (!tkg_scan_take(&scan, "any") &&
            tkg_scan_number(&scan, "k (or 'any')", 1, TOPKGEN_MAX_K, &k) != TOPKGEN_OK)
            return tkg_cli_usage_error("-k: %s", topkgen_last_error());
        int at = 0;
        while (at < count && classes[at] != k)
            at++;
        if (at == count)
            return tkg_cli_usage_error("-k: %d has no kernels of its own; tune 'any' for it", k);
        if (!is_built(limits, k))
            return tkg_cli_error("-k %s names kernels that this build lacks; see 'topkgen info'",
                                 list);
        wanted[at] = true;
    }
    if (list && !tkg_scan_done(&scan))
        return tkg_cli_usage_error("-k: '%s' is not a list such as 512,2048,any", list);
    for (int at = 0; at < count; at++)
        if (list ? wanted[at] : is_built(limits, classes[at]))
            scope->ks[scope->k_count++] = classes[at];
    return TKG_EXIT_OK;
}

static int open_gpu(const request *asked, tuner *run) {
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.device = (int32_t)asked->device;
    options.table_path = asked->table;
    tkg_track *track = &run->track;
    if (topkgen_create(&options, &track->handle) != TOPKGEN_OK ||
        tkg_timer_create(track->handle, &track->timer) != TOPKGEN_OK)
        return report_last_error();
    track->previous = tkg_handle_table(track->handle);
    track->notices = stderr;
    run->timings = tkg_timings_of(track->handle);
    const int usual = asked->check ? CHECK_SECONDS : asked->quick ? QUICK_SECONDS : FULL_SECONDS;
    run->scope = (tkg_scope){.most_rows = (int32_t)asked->most_rows,
                             .most_width = (int32_t)asked->most_width,
                             .quick = asked->quick,
                             .seconds = asked->seconds > 0 ? asked->seconds : usual};
    return choose_ks(asked->ks, tkg_handle_limits(track->handle), &run->scope);
}

static int report_wrong_outputs(const tkg_track *track) {
    return tkg_cli_error("%lld of %lld timed outputs were wrong; run 'topkgen verify'",
                         (long long)track->wrong, (long long)track->timed);
}

static int check_table(tuner *run) {
    const topkgen_handle *handle = run->track.handle;
    if (topkgen_warning(handle)[0]) tkg_cli_notice("%s", topkgen_warning(handle));
    tkg_verdict verdict;
    if (tkg_check_held_out(&run->track, &run->scope, stdout, &verdict) != TOPKGEN_OK)
        return report_last_error();
    if (run->track.wrong > 0) return report_wrong_outputs(&run->track);
    if (verdict.shapes == 0) return tkg_cli_error("no shape was timed");
    printf("%s, on %d held-out shapes: %.1f%% behind the best route in geometric mean, %.1f%% at "
           "worst\n",
           tkg_handle_table_name(handle), verdict.shapes, 100 * (verdict.geometric_mean - 1),
           100 * (verdict.worst - 1));
    return TKG_EXIT_OK;
}

/* Before any timing, so that a wrong path wastes none. */
static int open_outputs(const request *asked, tuner *run) {
    struct stat found;
    char name[TKG_TABLE_FILE_NAME_SIZE];
    const bool is_folder = stat(asked->output, &found) == 0 && S_ISDIR(found.st_mode);
    const bool has_slash = is_folder && asked->output[strlen(asked->output) - 1] == '/';
    if (asprintf(&run->path, "%s%s%s", asked->output, is_folder && !has_slash ? "/" : "",
                 is_folder ? tkg_table_file_name(&run->timings.origin, name) : "") < 0) {
        run->path = NULL;
        return tkg_cli_error("out of memory");
    }
    const char *csv = asked->save ? asked->save : asked->from;
    if (csv && (strcmp(csv, run->path) == 0 || tkg_same_file(csv, run->path)))
        return tkg_cli_usage_error("%s cannot hold both the table and the timings", csv);
    if (!tkg_output_open(&run->table_file, run->path) ||
        (asked->save && !tkg_output_open(&run->timings_file, asked->save)))
        return TKG_EXIT_FAILURE;

    /* The table to beat, and to keep other sections from, is the one that is being replaced. */
    if (asked->from && asked->table) {
        if (tkg_table_read(asked->table, &run->replaced) != TOPKGEN_OK) return report_last_error();
        run->track.previous = &run->replaced;
    } else if (!asked->table && stat(run->path, &found) == 0 && S_ISREG(found.st_mode) &&
               tkg_table_read(run->path, &run->replaced) == TOPKGEN_OK &&
               tkg_same_gpu(&run->replaced.origin, &run->timings.origin)) {
        run->track.previous = &run->replaced;
    }
    return TKG_EXIT_OK;
}

static int measure(tuner *run) {
    const double start = tkg_seconds_now();
    tkg_sweep_counts counts;
    const topkgen_status status = tkg_sweep(&run->track, &run->scope, &run->timings, &counts);
    if (status != TOPKGEN_OK) report_last_error();
    /* Even a failed run's timings are worth keeping. */
    if (run->timings_file.stream) {
        tkg_timings_write(&run->timings, run->timings_file.stream);
        if (!tkg_output_commit(&run->timings_file, 1)) return TKG_EXIT_FAILURE;
    }
    if (status != TOPKGEN_OK) return TKG_EXIT_FAILURE;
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
    tkg_kept kept;
    if (tkg_keep_the_rest(previous, fitted, &kept) != TOPKGEN_OK) return report_last_error();
    if (kept.sections > 0)
        tkg_cli_notice("kept %d sections of the previous table%s", kept.sections,
                       kept.stale ? ", and with them its mark of older kernels" : "");
    return TKG_EXIT_OK;
}

static int write_table(tuner *run) {
    if (tkg_fit(&run->timings, &run->fitted) != TOPKGEN_OK) return report_last_error();
    if (run->fitted.parts->section_count == 0)
        return tkg_cli_error("no shape was timed, so there is no table");
    print_gains(run);
    if (keep_other_sections(run) != TKG_EXIT_OK) return TKG_EXIT_FAILURE;
    tkg_table_write(&run->fitted, run->table_file.stream);
    if (!tkg_output_commit(&run->table_file, 1)) return TKG_EXIT_FAILURE;
    if (strcmp(run->path, "-") != 0)
        tkg_cli_notice("wrote %s; build it in from autotune/tables/, or name it in $TOPKGEN_TABLE",
                       run->path);
    return TKG_EXIT_OK;
}

static int tune(const request *asked, tuner *run) {
    int status = TKG_EXIT_OK;
    if (!asked->from)
        status = open_gpu(asked, run);
    else if (tkg_timings_read(asked->from, &run->timings) != TOPKGEN_OK)
        status = report_last_error();
    if (status != TKG_EXIT_OK) return status;
    if (asked->check) return check_table(run);
    status = open_outputs(asked, run);
    if (status == TKG_EXIT_OK && !asked->from) status = measure(run);
    return status == TKG_EXIT_OK ? write_table(run) : status;
}

static int check_request(const request *asked) {
    const bool narrowed = asked->most_rows < INT32_MAX || asked->most_width < TOPKGEN_MAX_WIDTH;
    if (asked->check && (asked->output || asked->save || asked->from || asked->quick))
        return tkg_cli_usage_error("--check writes nothing, and takes no -o, --quick or timings");
    if (asked->from && (asked->save || asked->quick || asked->ks || asked->seconds > 0 || narrowed))
        return tkg_cli_usage_error("--from-timings times nothing, and takes only -o and --table");
    return TKG_EXIT_OK;
}

int tkg_command_tune(int argc, char **argv) {
    request asked = {.most_rows = INT32_MAX, .most_width = TOPKGEN_MAX_WIDTH};
    const tkg_option options[] = {
        {"--output", "PATH", "the table's file, or its folder (default .)", .letter = 'o',
         .text = &asked.output},
        {"--quick", .help = "time fewer shapes", .flag = &asked.quick},
        {"--check", .help = "judge the table in use on shapes that are never tuned",
         .flag = &asked.check},
        {"--table", "FILE", "the table to check or improve (default: the one in use)",
         .text = &asked.table},
        {"--device", "N", "the GPU (default 0)", .integer = &asked.device, .most = INT32_MAX},
        {"-k", "LIST", "such as 512,any (default: all that are built)", .heading = "What to time",
         .text = &asked.ks},
        {"--max-rows", "N", "leave larger batches untuned", .integer = &asked.most_rows, .least = 1,
         .most = INT32_MAX},
        {"--max-width", "N", "leave wider scores untuned", .integer = &asked.most_width, .least = 2,
         .most = TOPKGEN_MAX_WIDTH},
        {"--seconds", "S", "the most time to take (default 170; 20 if quick or to check)",
         .real = &asked.seconds, .least = 1, .most = 86400},
        {"--save-timings", "FILE", "also write every timing, as CSV", .heading = "Raw timings",
         .text = &asked.save},
        {"--from-timings", "FILE", "fit a table to saved timings; needs no GPU",
         .text = &asked.from},
        {0},
    };
    int status = TKG_EXIT_OK;
    if (!tkg_parse_options(argc, argv,
                           "Times the kernels on this GPU, and writes its tuning table.", options,
                           &status))
        return status;
    status = check_request(&asked);
    if (status != TKG_EXIT_OK) return status;
    if (!asked.output) asked.output = ".";

    tuner run = {0};
    status = tune(&asked, &run);
    tkg_output_close(&run.table_file);
    tkg_output_close(&run.timings_file);
    free(run.path);
    tkg_table_free(&run.fitted);
    tkg_table_free(&run.replaced);
    tkg_timings_free(&run.timings);
    tkg_timer_destroy(run.track.timer);
    topkgen_destroy(run.track.handle);
    return status;
}
