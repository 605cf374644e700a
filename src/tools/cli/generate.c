#include <stdlib.h>

#include "tools/cli/commands.h"
#include "tools/cli/file_uses.h"
#include "tools/cli/npy_header.h"
#include "tools/cli/options.h"
#include "tools/cli/output_file.h"
#include "tools/common/scores.h"
#include "topkgen.h"

typedef struct request {
    int64_t rows, width, seed;
    int distribution, dtype;
    const char *path;
} request;

static bool write_scores(const request *wanted, tkg_output_file *output) {
    size_t width = (size_t)wanted->width, size = wanted->dtype == TOPKGEN_F32 ? 4 : 2;
    float *row = calloc(width + 1, sizeof *row);
    void *stored = calloc(width + 1, size);
    bool written = row && stored;
    if (!written) tkg_cli_error("out of memory");
    char kind = wanted->dtype == TOPKGEN_BF16 ? 'u' : 'f';
    tkg_npy_write_header(output->stream, kind, (int)size, wanted->rows, wanted->width);
    for (int64_t i = 0; written && i < wanted->rows; i++) {
        uint64_t seed = (uint64_t)wanted->seed << 32 | (uint64_t)i;
        tkg_generate_scores(wanted->distribution, seed, row, (int32_t)width);
        tkg_store_scores(stored, wanted->dtype, row, width);
        fwrite(stored, size, width, output->stream);
        written = tkg_output_check(output);
    }
    free(row);
    free(stored);
    return written;
}

int tkg_command_generate(int argc, char **argv) {
#define WORD(id, name) "|" name
    static const char distributions[] = TKG_DISTRIBUTIONS(WORD);
    request wanted = {.distribution = TKG_SCORES_INDEXER, .path = "-"};
    const tkg_option options[] = {
        {"ROWS", .help = "rows to write", .required = true, .integer = &wanted.rows,
         .most = INT32_MAX},
        {"WIDTH", .help = "scores a row, such as 4096, 128K or 1M", .required = true,
         .integer = &wanted.width, .most = TOPKGEN_MAX_WIDTH},
        {"--output", "FILE", "the .npy file to write (default: standard output)", 'o',
         .text = &wanted.path},
        {"--dtype", "f32|bf16|f16", "score type (default f32); bf16 is stored as uint16 bits",
         .choice = &wanted.dtype},
        {"--seed", "N", "the same seed gives the same scores (default 0)", .integer = &wanted.seed,
         .most = UINT32_MAX},
        {"--scores", distributions + 1, "the distribution (default indexer)",
         .choice = &wanted.distribution},
        {0},
    };
    int status;
    if (!tkg_parse_options(argc, argv, "Writes synthetic scores as a .npy file, to try select on.",
                           options, &status))
        return status;
    if (!tkg_check_file_uses(&(tkg_file_use){"-o", wanted.path, TKG_WRITES_BINARY}, 1))
        return TKG_EXIT_USAGE;

    tkg_output_file output;
    bool done = tkg_output_open(&output, wanted.path) && write_scores(&wanted, &output) &&
                tkg_output_commit(&output, 1);
    tkg_output_close(&output);
    return done ? TKG_EXIT_OK : TKG_EXIT_FAILURE;
}
