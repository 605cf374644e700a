/* `topkgen select`: streams a file of scores through a back end, a chunk of rows at a time. */
#include <inttypes.h>
#include <stdlib.h>

#include "ops/topk/args.h"
#include "tools/cli/commands.h"
#include "tools/cli/options.h"
#include "tools/cli/output_file.h"
#include "tools/cli/select_backend.h"
#include "tools/cli/select_inputs.h"

enum { CHUNK_BYTES = 16 << 20 };

/* A chunk's rows on the host, and as the back end sees them. */
typedef struct buffer {
    void *host, *mirror;
    size_t row_bytes;
} buffer;

typedef struct selection {
    tkg_select_request request;
    tkg_select_inputs inputs;
    tkg_selector backend;
    topkgen_args args; /* for the whole file */
    int64_t columns, chunk_rows;
    buffer scores, results[TKG_FIELD_COUNT];
    tkg_output_file outputs[TKG_FIELD_COUNT];
} selection;

static void point_at_arrays(topkgen_args *args, int32_t *const arrays[TKG_FIELD_COUNT]) {
    for (int id = 0; id < TKG_FIELD_COUNT; id++)
        if (arrays[id]) tkg_set_field_array(args, &tkg_fields[id], arrays[id]);
}

/* Has the library check the call while it has no rows, before anything is sized by it. */
static bool describe_call(selection *run) {
    run->args = run->request.args;
    run->args.width = run->inputs.scores.width;
    run->args.dtype = run->inputs.dtype;
    run->args.table_rows = run->inputs.table_rows;
    run->args.table_width = run->inputs.table_width;
    point_at_arrays(&run->args, run->inputs.arrays);
    if (tkg_check_args(&run->args, &run->args) != TOPKGEN_OK) {
        tkg_cli_error("%s", topkgen_last_error());
        return false;
    }
    run->args.rows = run->inputs.scores.rows;
    run->columns = topkgen_columns(&run->args);
    return true;
}

static size_t entry_bytes(const selection *run, int result) {
    if (tkg_fields[result].kind == TKG_OUT_VALUES) return tkg_score_bytes(run->args.dtype);
    return result == TKG_FIELD_out && run->request.int64 ? sizeof(int64_t) : sizeof(int32_t);
}

static bool open_outputs(selection *run) {
    for (int result = 0; result < TKG_FIELD_COUNT; result++) {
        const char *path = run->request.paths[result];
        if (!TKG_IS_OUTPUT(tkg_fields[result].kind) || (!path && result != TKG_FIELD_out)) continue;
        if (!tkg_output_open(&run->outputs[result], path ? path : "-")) return false;
        bool values = tkg_fields[result].kind == TKG_OUT_VALUES;
        bool counts = tkg_fields[result].kind == TKG_OUT_COUNTS;
        char kind = (char)(values ? run->inputs.scores.header.kind : 'i');
        size_t size = entry_bytes(run, result);
        int64_t columns = values ? run->args.k : run->columns;
        run->results[result].row_bytes = counts ? size : (size_t)columns * size;
        if (path)
            tkg_npy_write_header(run->outputs[result].stream, kind, (int)size, run->args.rows,
                                 counts ? TKG_NPY_NO_COLUMNS : columns);
    }
    return true;
}

static void point_at_result(const selection *run, int result, void *memory, topkgen_args *args) {
    if (result == TKG_FIELD_out && run->request.int64)
        args->out_int64 = memory;
    else
        tkg_set_field_array(args, &tkg_fields[result], memory);
}

/* The results have no memory yet, but which of them are wanted decides the kernels. */
static bool open_backend(selection *run) {
    topkgen_args args = run->args;
    int64_t stand_in = 0;
    for (int result = 0; result < TKG_FIELD_COUNT; result++)
        if (run->results[result].row_bytes) point_at_result(run, result, &stand_in, &args);
    return tkg_backend_open(&run->backend, &run->request, &args);
}

static bool allocate(selection *run, buffer *chunk, size_t host_row_bytes) {
    chunk->host = malloc((size_t)run->chunk_rows * host_row_bytes + 1);
    if (!chunk->host) {
        tkg_cli_error("out of memory for %" PRId64 " rows of %zu bytes", run->chunk_rows,
                      host_row_bytes);
        return false;
    }
    size_t bytes = (size_t)run->chunk_rows * chunk->row_bytes;
    chunk->mirror = tkg_backend_mirror(&run->backend, chunk->host, bytes);
    return chunk->mirror != NULL;
}

static bool allocate_chunk(selection *run) {
    size_t file_row_bytes = (size_t)(run->args.width * run->inputs.scores.header.size);
    int64_t rows = CHUNK_BYTES / (int64_t)(file_row_bytes + run->results[TKG_FIELD_out].row_bytes);
    if (rows > run->args.rows) rows = run->args.rows;
    int64_t requests = rows / run->args.next_n; /* a request's rows stay together */
    run->chunk_rows = (requests > 0 ? requests : 1) * run->args.next_n;

    run->scores.row_bytes = (size_t)run->args.width * tkg_score_bytes(run->args.dtype);
    if (!allocate(run, &run->scores, file_row_bytes)) return false;
    run->args.scores = run->scores.mirror;
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        buffer *result = &run->results[id];
        if (!result->row_bytes) continue;
        if (!allocate(run, result, result->row_bytes)) return false;
        point_at_result(run, id, result->mirror, &run->args);
    }
    return true;
}

static bool mirror_arrays(selection *run, int32_t *mirrors[TKG_FIELD_COUNT]) {
    for (int array = 0; array < TKG_FIELD_COUNT; array++) {
        int32_t *host = run->inputs.arrays[array];
        if (!host) continue;
        size_t bytes = (size_t)run->inputs.counts[array] * sizeof *host;
        mirrors[array] = tkg_backend_mirror(&run->backend, host, bytes);
        if (!mirrors[array] || !tkg_backend_upload(&run->backend, mirrors[array], host, bytes))
            return false;
    }
    return true;
}

/* Moves each array past the rows that are done. */
static void advance_arrays(const topkgen_args *args, int32_t *arrays[TKG_FIELD_COUNT]) {
    for (int array = 0; array < TKG_FIELD_COUNT; array++) {
        int64_t step = args->rows;
        if (tkg_fields[array].kind == TKG_PER_REQUEST) step /= args->next_n;
        if (tkg_fields[array].kind == TKG_PAGE_TABLE)
            step *= args->row_to_batch ? 0 : args->table_width;
        if (arrays[array]) arrays[array] += step;
    }
}

static void print_rows(const selection *run, FILE *stream, const void *out, int64_t rows) {
    for (int64_t i = 0; i < rows * run->columns; i++) {
        int64_t entry = run->request.int64 ? ((const int64_t *)out)[i] : ((const int32_t *)out)[i];
        fprintf(stream, "%" PRId64 "%c", entry, (i + 1) % run->columns ? ' ' : '\n');
    }
}

static bool write_results(selection *run, size_t rows) {
    for (int result = 0; result < TKG_FIELD_COUNT; result++) {
        const buffer *chunk = &run->results[result];
        FILE *stream = run->outputs[result].stream;
        if (!stream) continue;
        if (!tkg_backend_download(&run->backend, chunk->host, chunk->mirror,
                                  rows * chunk->row_bytes))
            return false;
        if (run->request.paths[result])
            fwrite(chunk->host, chunk->row_bytes, rows, stream);
        else
            print_rows(run, stream, chunk->host, (int64_t)rows);
        if (!tkg_output_check(&run->outputs[result])) return false;
    }
    return true;
}

static bool select_all_rows(selection *run) {
    int32_t *arrays[TKG_FIELD_COUNT] = {0};
    if (run->args.rows == 0) return true;
    if (!allocate_chunk(run) || !mirror_arrays(run, arrays)) return false;
    topkgen_args chunk = run->args;
    for (int64_t left = run->args.rows; left > 0; left -= chunk.rows) {
        chunk.rows = left < run->chunk_rows ? left : run->chunk_rows;
        point_at_arrays(&chunk, arrays);
        if (chunk.page_table && !chunk.row_to_batch) chunk.table_rows = chunk.rows;
        size_t bytes = (size_t)chunk.rows * run->scores.row_bytes;
        if (!tkg_read_scores(&run->inputs, chunk.rows, run->scores.host) ||
            !tkg_backend_upload(&run->backend, run->scores.mirror, run->scores.host, bytes) ||
            !tkg_backend_select(&run->backend, &chunk) || !write_results(run, (size_t)chunk.rows))
            return false;
        advance_arrays(&chunk, arrays);
    }
    return true;
}

int tkg_command_select(int argc, char **argv) {
    selection run = {0};
    int status;
    if (!tkg_parse_select(argc, argv, &run.request, &status)) return status;

    bool done = tkg_open_inputs(&run.request, &run.inputs) && describe_call(&run) &&
                open_outputs(&run) && open_backend(&run) && select_all_rows(&run) &&
                tkg_output_commit(run.outputs, TKG_FIELD_COUNT);
    if (done && run.request.verbose)
        tkg_cli_notice("selected the top %d of %" PRId64 " x %" PRId64 " scores on the %s (%s)",
                       run.args.k, run.args.rows, run.args.width,
                       run.backend.runtime ? "GPU" : "CPU", run.backend.name);

    tkg_backend_close(&run.backend);
    tkg_close_inputs(&run.inputs);
    free(run.scores.host);
    for (int result = 0; result < TKG_FIELD_COUNT; result++) {
        free(run.results[result].host);
        tkg_output_close(&run.outputs[result]);
    }
    return done ? TKG_EXIT_OK : TKG_EXIT_FAILURE;
}
