#include <stdio.h>

#include "autotune/table_write.h"
#include "core/handle.h"
#include "core/tuning.h"
#include "ops/topk/operator.h"
#include "tools/bench/index_example.h"
#include "tools/cli/commands.h"
#include "tools/cli/options.h"
#include "tools/common/cpu_handle.h"

/* It has no rows if the options give no shape. */
typedef struct asked_call {
    const tkg_operator *op;
    tkg_shape shape;
    topkgen_args args;
    topkgen_index_args index_args;
    int32_t index_k;
} asked_call;

static void print_arch(const tkg_arch *arch, const tkg_operator *op, bool list_kernels) {
    int kernels = 0;
    int images = 0;
    for (int32_t i = 0; i < arch->kernel_count; i++) {
        if (arch->kernels[i].level->op != op) continue;
        kernels++;
        images += i == 0 || arch->kernels[i].image != arch->kernels[i - 1].image;
    }
    printf("built:      %s, %d kernels in %d images, k =", arch->name, kernels, images);
    for (const int32_t *k = op->ks; k < op->ks + op->k_count; k++) {
        if (!tkg_k_is_built(op, *k, arch->kernels, arch->kernel_count)) continue;
        if (*k == TKG_ANY_K)
            printf(" any");
        else
            printf(" %d", *k);
    }
    printf("\n");
    for (int32_t i = 0; list_kernels && i < arch->kernel_count; i++)
        if (arch->kernels[i].level->op == op) printf("              %s\n", arch->kernels[i].name);
}

static void print_reach(const tkg_target *gpus) {
    printf("ptx:       ");
    for (const tkg_arch *arch = gpus->portable; arch->name; arch++)
        printf(" %s", arch->name);
    printf(" (for later GPUs)\n");
    const int32_t for_code = gpus->built->oldest_driver, for_ptx = gpus->portable->oldest_driver;
    printf("needs:      a driver for CUDA %d.%d or later; for PTX, %d.%d\n", for_code / 1000,
           for_code % 1000 / 10, for_ptx / 1000, for_ptx % 1000 / 10);
}

static void print_build(bool list_kernels) {
    printf("version:    %s\n", topkgen_version());
    printf("cpu:       ");
    const char *best = "";
    for (const tkg_arch *isa = tkg_built_isas(); isa->name; isa++) {
        if (!isa->runs_here()) continue;
        printf(" %s", isa->name);
        best = isa->name;
    }
    printf(" (uses %s)\n", best);
    const tkg_target *gpus = &tkg_targets[TOPKGEN_BACKEND_CUDA];
    for (const tkg_operator *const *op = tkg_operators; *op && gpus->built->name; op++) {
        printf("kernels:    %s of epoch %d, built with CUDA %s\n", (*op)->name, (*op)->epoch,
               gpus->compiler);
        for (const tkg_arch *arch = gpus->built; arch->name; arch++)
            print_arch(arch, *op, list_kernels);
    }
    if (gpus->built->name) print_reach(gpus);
    for (int i = 0; tkg_builtin_table_name(i); i++) {
        tkg_table table;
        if (tkg_builtin_table_parse(i, &table) == TOPKGEN_OK)
            printf("tuned for:  %s (%s)\n", table.origin.gpu, tkg_builtin_table_name(i));
        else
            printf("damaged:    %s\n", topkgen_last_error());
        tkg_table_free(&table);
    }
}

static void print_device(const topkgen_handle *handle) {
    const tkg_device *device = tkg_handle_device(handle);
    const tkg_limits *limits = tkg_handle_limits(handle);
    printf("device:     %d, %s, compute capability %d.%d (runs %s%s), driver for CUDA %s\n",
           device->ordinal, device->name, device->capability / 10, device->capability % 10,
           device->arch->is_ptx ? "PTX for " : "", device->arch->name, device->driver);
    printf("limits:     %d SMs, %d KiB of shared memory a block, %lld MiB of L2, %zu MiB of "
           "memory, %s\n",
           limits->sm_count, limits->shared_per_block >> 10, (long long)limits->l2_bytes >> 20,
           device->memory_bytes >> 20, limits->pdl ? "PDL" : "no PDL");
    printf("clusters:  ");
    bool any = false;
    for (int size = 2; size <= TKG_LARGEST_CLUSTER; size++) {
        if (limits->clusters[size] == 0) continue;
        printf(" %dx%d", limits->clusters[size], size);
        any = true;
    }
    printf(any ? " (at once x blocks)\n" : " none\n");
    if (limits->cluster_sms > 0)
        printf("shared GPU: a cluster needs at most %d SMs, so a neighbour may hold %d\n",
               limits->cluster_sms, tkg_neighbour_sms(limits));
}

static void print_contents(const char *name, const tkg_table *table) {
    bool has_gates = false;
    int32_t rules = 0;
    for (int32_t i = 0; i < table->part_count; i++) {
        const tkg_part *part = &table->parts[i];
        has_gates |= part->has_gates;
        for (int32_t j = 0; j < part->section_count; j++)
            rules += part->sections[j].rule_count;
    }
    printf("table:      %s, %s%d rules for %s\n", name, has_gates ? "thresholds and " : "", rules,
           table->origin.gpu);
}

static void print_table(const char *name, const tkg_table *table, const char *warning) {
    if (table)
        print_contents(name, table);
    else
        printf("table:      untuned: routes follow from the GPU's properties; see 'topkgen tune "
               "--help'\n");
    if (warning[0]) printf("warning:    %s\n", warning);
}

static void print_route(const tkg_route *route, const void *checked, const tkg_limits *limits) {
    char text[TKG_ROUTE_TEXT_SIZE];
    printf("route:      %s\n", tkg_route_text(route, text));
    tkg_launch launches[TKG_MAX_LAUNCHES];
    const int count = tkg_route_launches(route, checked, limits, NULL, launches);
    for (const tkg_launch *launch = launches; launch < launches + count; launch++)
        printf("launch:     %s, %u x %u blocks of %u threads, %u bytes of shared memory\n",
               launch->kernel->name, launch->grid_x, launch->grid_y, launch->threads,
               launch->shared_bytes);
}

/* The route without a workspace, then the one with, if it differs. */
static int print_routes(const topkgen_handle *handle, const asked_call *call) {
    tkg_shape shape = call->shape;
    for (int with_workspace = 0; with_workspace <= 1; with_workspace++) {
        shape.workspace_bytes = with_workspace ? SIZE_MAX : 0;
        tkg_route route;
        if (tkg_handle_route(handle, &tkg_topk, &shape, &route) != TOPKGEN_OK)
            return tkg_cli_error("%s", topkgen_last_error());
        const size_t bytes = tkg_route_workspace(&route, &shape);
        if (with_workspace && bytes == 0) break;
        if (with_workspace) printf("workspace:  with %zu bytes, instead\n", bytes);
        print_route(&route, &call->args, tkg_handle_limits(handle));
    }
    return TKG_EXIT_OK;
}

/* The scorer's launch is for all rows; index_topk makes one like it for each chunk. */
static int print_index_route(topkgen_handle *handle, const asked_call *call) {
    const topkgen_args select = {.size = sizeof select, .k = call->index_k};
    topkgen_index_args args = call->index_args;
    args.select = &select;
    size_t bytes = 0;
    tkg_route route;
    if (tkg_handle_route(handle, &tkg_indexer, &call->shape, &route) != TOPKGEN_OK ||
        topkgen_index_workspace_bytes(handle, &args, &bytes) != TOPKGEN_OK)
        return tkg_cli_error("%s", topkgen_last_error());
    const tkg_scoring scoring = tkg_scoring_of(&args);
    print_route(&route, &scoring, tkg_handle_limits(handle));
    printf("workspace:  %zu bytes for index_topk with k = %d\n", bytes, select.k);
    return TKG_EXIT_OK;
}

static void print_rules(const tkg_part *part, const tkg_shape *shape) {
    const tkg_rule *rules = NULL;
    const int count = part ? tkg_rules_for(part, shape, &rules) : 0;
    if (count == 0) printf("rule:       none for this shape\n");
    char text[TKG_ROUTE_TEXT_SIZE];
    for (int i = 0; i < count; i++)
        printf("%-12s%s\n", i == 0 ? "rule:" : "or else:", tkg_route_text(&rules[i].route, text));
}

/* Whether a gate takes a call that is within its bounds depends on the GPU. */
static void print_gates(const tkg_part *part, const tkg_shape *shape) {
    const tkg_thresholds usual = tkg_usual_thresholds(part->op);
    const tkg_thresholds *thresholds = tkg_thresholds_for(part, shape);
    const char *label = "gate:";
    for (int i = 0; i < part->op->gate_count; i++) {
        const tkg_gate *gate = &part->op->gates[i];
        if (!tkg_gate_admits(gate, thresholds->at[i], shape)) continue;
        /* A gate that names its route does not look at the GPU. */
        tkg_route route;
        if (!gate->policy->level &&
            !tkg_gate_route(gate, thresholds->at[i], &(tkg_question){.shape = *shape}, &route))
            continue;
        printf("%-12s%s", label, gate->name);
        tkg_thresholds_write(gate, thresholds->at[i], usual.at[i], stdout);
        printf("\n");
        label = "or else:";
    }
}

/* With no GPU a table can still be checked, and asked what it says of a shape. */
static int print_table_alone(const char *path, const asked_call *call) {
    const tkg_shape *shape = &call->shape;
    tkg_tuning tuning;
    if (tkg_tuning_load(path, NULL, &tuning) != TOPKGEN_OK)
        return tkg_cli_error("%s", topkgen_last_error());
    print_table(tuning.name, &tuning.table, tuning.warning);
    const tkg_part *part = tkg_find_part(&tuning.table, call->op, false);
    if (shape->rows > 0) print_rules(part, shape);
    if (shape->rows > 0 && part) print_gates(part, shape);
    tkg_table_free(&tuning.table);
    return TKG_EXIT_OK;
}

static int print_gpu(const topkgen_options *options, bool wanted, const asked_call *call) {
    const tkg_shape *shape = &call->shape;
    topkgen_handle *handle = NULL;
    const topkgen_status created = topkgen_create(options, &handle);
    if (created == TOPKGEN_NO_DEVICE || created == TOPKGEN_NOT_BUILT) {
        printf("device:     none: %s\n", topkgen_last_error());
        if (wanted) return tkg_cli_error("%s", topkgen_last_error());
        if (tkg_table_path(options->table_path))
            return print_table_alone(options->table_path, call);
        if (shape->rows == 0) return TKG_EXIT_OK;
        return tkg_cli_error("a shape's route depends on the GPU; without one, give --table");
    }
    if (created != TOPKGEN_OK) return tkg_cli_error("%s", topkgen_last_error());
    print_device(handle);
    print_table(tkg_handle_table_name(handle), tkg_handle_table(handle), topkgen_warning(handle));
    int status = TKG_EXIT_OK;
    if (shape->rows > 0)
        status =
            call->op == &tkg_topk ? print_routes(handle, call) : print_index_route(handle, call);
    topkgen_destroy(handle);
    return status;
}

int tkg_command_info(int argc, char **argv) {
    topkgen_options create = TOPKGEN_OPTIONS_INIT;
    int64_t device = -1, rows = 0, width = 0, k = 0, heads = 0, next_n = 1;
    int dtype = TOPKGEN_F32, order = TOPKGEN_ORDER_INDEX, phase = TKG_PHASE_DECODE;
    bool list_kernels = false, planned = false, full = false;
    const tkg_option options[] = {
        {"--device", "N", "the GPU (default 0)", .integer = &device, .most = INT32_MAX},
        {"--table", "FILE", "a tuning table to use, or with no GPU to check",
         .text = &create.table_path},
        {"--kernels", .help = "list every built kernel", .flag = &list_kernels},
        {"--rows", "N", "rows of the batch", .heading = "The route of a shape", .integer = &rows,
         .least = 1, .most = INT32_MAX},
        {"--width", "N", "columns of the scores", .integer = &width, .least = 1,
         .most = TOPKGEN_MAX_WIDTH},
        {"-k", "K", "scores to select", .integer = &k, .least = 1, .most = TOPKGEN_MAX_WIDTH},
        {"--dtype", "f32|bf16|f16", "the scores' type (default f32)", .choice = &dtype},
        {"--planned", .help = "the call passes a plan", .flag = &planned},
        {"--order", "index|score", "how the call lists its winners (default index)",
         .choice = &order},
        {"--full",
         .help = "the call has another option that takes the full kernels, such as int64 output",
         .flag = &full},
        {"--heads", "N", "with --rows and --width; -k defaults to 2048",
         .heading = "The indexer's route", .integer = &heads, .least = 1,
         .most = TOPKGEN_MAX_HEADS},
        {"--phase", TKG_PHASE_WORDS, "as in 'topkgen bench' (default decode)", .choice = &phase},
        {"--next-n", "N", "rows of each request in decode (default 1)", .integer = &next_n,
         .least = 1, .most = INT32_MAX},
        {0},
    };
    int status = TKG_EXIT_OK;
    if (!tkg_parse_options(argc, argv,
                           "Shows the build, the GPU, its tuning table, and a shape's route.",
                           options, &status))
        return status;
    const bool has_topk_options =
        planned || full || order != TOPKGEN_ORDER_INDEX || dtype != TOPKGEN_F32;
    if (heads && (!rows || !width || has_topk_options))
        return tkg_cli_usage_error(
            "--heads needs --rows and --width, and no --dtype, --planned, --order or --full");
    if ((!heads && phase != TKG_PHASE_DECODE) ||
        (next_n > 1 && (!heads || phase != TKG_PHASE_DECODE)))
        return tkg_cli_usage_error("--phase and --next-n need --heads, and --next-n is for decode");
    if (!heads && (rows || width || k || has_topk_options) && !(rows && width && k))
        return tkg_cli_usage_error("a shape needs all of --rows, --width and -k");

    create.device = device < 0 ? 0 : (int32_t)device;
    asked_call call = {.op = &tkg_topk,
                       .args = {.size = sizeof call.args,
                                .rows = rows,
                                .width = width,
                                .scores_pitch = width,
                                .dtype = dtype,
                                .k = (int32_t)k,
                                .next_n = 1,
                                .compress_ratio = 1,
                                .pool_size = 1,
                                .order = order,
                                .nan = full ? TOPKGEN_NAN_HIGH : TOPKGEN_NAN_LOW}};
    call.shape = tkg_shape_of(&call.args);
    call.shape.planned = planned;
    if (heads) {
        if (tkg_index_example((tkg_phase)phase, (int32_t)heads, rows, (int32_t)width,
                              (int32_t)next_n, &call.index_args) != TOPKGEN_OK)
            return tkg_cli_usage_error("%s", topkgen_last_error());
        call.op = &tkg_indexer;
        call.shape = tkg_index_shape(&call.index_args);
        call.index_k = k ? (int32_t)k : TKG_INDEX_BENCH_K;
    }
    print_build(list_kernels);
    return print_gpu(&create, device >= 0, &call);
}
