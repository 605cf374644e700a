#include "tools/cli/select_request.h"

#include <stdio.h>
#include <string.h>

#include "tools/cli/commands.h"
#include "tools/cli/file_uses.h"
#include "tools/cli/options.h"
#include "topkgen.h"

static const char summary[] =
    "Selects the k best scores of each row, exactly, and gives their indices, "
    "then -1, as [rows, k]. Every FILE is a NumPy .npy file, or '-' for standard input or "
    "output. Per-row files hold one integer, of any type, for each row; they and the page table "
    "may also be text or CSV.";

/* What an entry of tkg_fields points to while it is a tkg_option. */
typedef struct scalar {
    int64_t number;
    int choice;
    bool is_on;
    char words[64];
} scalar;

static tkg_option option_for(const tkg_field *field, scalar *value, const char **path) {
    tkg_option option = {field->flag, "FILE", field->help, .letter = field->letter};
    if (field->kind == TKG_NUMBER) {
        option.value = field->placeholder ? field->placeholder : "N";
        option.integer = &value->number;
        option.least = field->least;
        option.most = field->most;
    } else if (field->kind == TKG_SWITCH) {
        option.value = NULL;
        option.flag = &value->is_on;
    } else if (field->kind == TKG_CHOICE) {
        for (int i = 0; field->words[i]; i++) {
            size_t used = strlen(value->words);
            snprintf(value->words + used, sizeof value->words - used, "%s%s", i ? "|" : "",
                     field->words[i]);
        }
        option.value = value->words;
        option.choice = &value->choice;
    } else {
        option.text = path;
    }
    return option;
}

/* NULL where the group goes on under the heading before it. */
static const char *heading_of(int group) {
    switch (group) {
    case TKG_GROUP_OUTPUT:
        return "Output";
    case TKG_GROUP_START:
        return "Each row's window (default: the whole row)";
    case TKG_GROUP_OFFSETS:
        return "Translation";
    case TKG_GROUP_POOLS:
        return "Pools";
    default:
        return NULL;
    }
}

/* Writes the list's options group by group, and returns their end. */
static tkg_option *add_fields(tkg_option *next, scalar *scalars, tkg_select_request *request) {
    for (int group = 1; group & TKG_ALL_GROUPS; group <<= 1) {
        const char *heading = heading_of(group);
        for (int id = 0; id < TKG_FIELD_COUNT; id++) {
            if (tkg_fields[id].group != group || !tkg_fields[id].flag) continue;
            *next = option_for(&tkg_fields[id], &scalars[id], &request->paths[id]);
            next++->heading = heading;
            heading = NULL;
        }
        if (group == TKG_GROUP_OUTPUT)
            *next++ = (tkg_option){
                "--int64",
                .help = "give the result as int64, translated in 64 bits (default int32)",
                .flag = &request->int64};
    }
    return next;
}

static bool parse(int argc, char **argv, tkg_select_request *request, int *status) {
    int64_t k = 0;
    scalar scalars[TKG_FIELD_COUNT] = {0};
    const tkg_option first[] = {
        {"SCORES.npy", .help = "float32, float16 or float64; the last dimension is a row",
         .required = true, .text = &request->scores},
        {"-k", "K", "scores to select in each row, 1 to 16M", .required = true, .integer = &k,
         .least = 1, .most = TOPKGEN_MAX_WIDTH},
        {"--bf16", .help = "SCORES holds bfloat16 bits, saved as uint16, int16 or by ml_dtypes",
         .flag = &request->bf16},
    };
    const tkg_option last[] = {
        {"--backend", "auto|cpu|cuda", "auto (default) takes a GPU if it can, else the CPU",
         .choice = &request->backend, .heading = "Running"},
        {"--device", "N", "the CUDA device (default 0)", .integer = &request->device,
         .most = INT32_MAX},
        {"--threads", "N", "CPU threads (default: one a core)", .integer = &request->threads,
         .least = 1, .most = INT32_MAX},
        {"--verbose", .help = "say what ran, and where", .letter = 'v', .flag = &request->verbose},
        {0},
    };
    tkg_option options[(sizeof first + sizeof last) / sizeof(tkg_option) + TKG_FIELD_COUNT + 1];
    memcpy(options, first, sizeof first);
    memcpy(add_fields(options + sizeof first / sizeof *first, scalars, request), last, sizeof last);
    if (!tkg_parse_options(argc, argv, summary, options, status)) return false;

    request->args.k = (int32_t)k;
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        const tkg_field *field = &tkg_fields[id];
        if (field->kind == TKG_NUMBER)
            tkg_set_field_number(&request->args, field, (int32_t)scalars[id].number);
        if (field->kind == TKG_SWITCH)
            tkg_set_field_number(&request->args, field, scalars[id].is_on);
        if (field->kind == TKG_CHOICE)
            tkg_set_field_number(&request->args, field, scalars[id].choice);
    }
    return true;
}

static bool check_combinations(const tkg_select_request *request) {
#define GIVEN(array) (request->paths[TKG_FIELD_##array] != NULL)
    const topkgen_args *args = &request->args;
    const struct {
        bool broken;
        const char *rule;
    } rules[] = {
        {args->keep_first + args->keep_last > args->k,
         "--keep-first and --keep-last add up to more than -k"},
        {GIVEN(lengths) + GIVEN(row_ends) + GIVEN(seq_lens) > 1,
         "give only one of --lengths, --ends and --seq-lens"},
        {args->next_n && !GIVEN(seq_lens), "--next-n needs --seq-lens"},
        {args->compress_ratio && !GIVEN(seq_lens), "--compress-ratio needs --seq-lens"},
        {GIVEN(offsets) && GIVEN(page_table), "give only one of --offsets and --page-table"},
        {GIVEN(page_table) && !args->page_size, "--page-table needs --page-size"},
        {args->page_size && !GIVEN(page_table), "--page-size needs --page-table"},
        {(args->page_size & (args->page_size - 1)) != 0, "--page-size must be a power of two"},
        {args->page_stride && !GIVEN(page_table), "--page-stride needs --page-table"},
        {args->page_stride && args->page_stride < args->page_size,
         "--page-stride must be at least --page-size"},
        {GIVEN(row_to_batch) && !GIVEN(page_table), "--row-to-batch needs --page-table"},
        {GIVEN(table_starts) && !GIVEN(page_table), "--table-starts needs --page-table"},
        {GIVEN(token_lens) && !args->pool_size, "--token-lens needs --pool-size"},
        {args->tail && !GIVEN(token_lens), "--tail needs --token-lens"},
        {request->device && request->backend == TKG_USE_CPU,
         "--device does not go with --backend cpu"},
    };
    for (size_t i = 0; i < sizeof rules / sizeof rules[0]; i++) {
        if (!rules[i].broken) continue;
        tkg_cli_usage_error("%s", rules[i].rule);
        return false;
    }
    return true;
}

static bool check_files(const tkg_select_request *request) {
    tkg_file_use uses[TKG_FIELD_COUNT + 3] = {
        {"the scores", request->scores, TKG_READS},
        tkg_table_use(NULL),
        {"the printed result", request->paths[TKG_FIELD_out] ? NULL : "-", TKG_WRITES_TEXT},
    };
    for (int id = 0; id < TKG_FIELD_COUNT; id++)
        uses[3 + id] =
            (tkg_file_use){tkg_fields[id].flag, request->paths[id],
                           TKG_IS_OUTPUT(tkg_fields[id].kind) ? TKG_WRITES_BINARY : TKG_READS};
    return tkg_check_file_uses(uses, sizeof uses / sizeof *uses);
}

bool tkg_parse_select(int argc, char **argv, tkg_select_request *request, int *status) {
    *request = (tkg_select_request){.args = TOPKGEN_ARGS_INIT};
    if (!parse(argc, argv, request, status)) return false;
    bool sound = check_combinations(request) && check_files(request);
    if (!sound) *status = TKG_EXIT_USAGE;
    return sound;
}
