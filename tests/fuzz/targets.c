#include "targets.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/table_read.h"
#include "ops/topk/operator.h"
#include "tools/cli/npy.h"

/* Reading a few rows at a time from a pipe must give what reading the whole file does. */
static void read_both_ways(tkg_npy *whole, tkg_npy *piecewise) {
    size_t row_bytes = (size_t)(whole->width * whole->header.size);
    size_t bytes = (size_t)whole->rows * row_bytes;
    char *at_once = malloc(bytes), *in_pieces = malloc(bytes);
    assert(at_once && in_pieces);
    bool read = tkg_npy_read_rows(whole, whole->rows, at_once);
    for (int64_t row = 0; row < piecewise->rows; row += 3) {
        int64_t rows = piecewise->rows - row < 3 ? piecewise->rows - row : 3;
        read &= tkg_npy_read_rows(piecewise, rows, in_pieces + (size_t)row * row_bytes);
    }
    assert(read && memcmp(at_once, in_pieces, bytes) == 0);
    free(at_once);
    free(in_pieces);
}

static ssize_t read_pipe(void *source, char *buffer, size_t size) {
    return (ssize_t)fread(buffer, 1, size, source);
}

static int close_pipe(void *source) {
    return fclose(source);
}

static bool open_bytes(tkg_npy *npy, const uint8_t *data, size_t size, bool as_pipe) {
    FILE *file = fdopen(memfd_create("input", 0), "w+b");
    assert(file);
    const bool written = fwrite(data, 1, size, file) == size && fseek(file, 0, SEEK_SET) == 0;
    assert(written);
    if (as_pipe)
        file = fopencookie(file, "rb",
                           (cookie_io_functions_t){.read = read_pipe, .close = close_pipe});
    assert(file); /* NOLINT(clang-analyzer-unix.Stream): close_pipe() closes the inner file */
    return tkg_npy_adopt(npy, file, "input");
}

bool fuzz_npy(const uint8_t *data, size_t size) {
    tkg_npy readers[3] = {0};
    bool accepted = true;
    for (int i = 0; i < 3 && accepted; i++)
        accepted = open_bytes(&readers[i], data, size, i == 1);
    if (accepted) {
        const tkg_npy_header *header = &readers[0].header;
        char text[TKG_NPY_TEXT];
        assert(header->data_offset + header->count * header->size <= (int64_t)size);
        assert(readers[0].rows * readers[0].width == header->count);
        assert(strchr(tkg_npy_shape_name(header->shape, header->dims, text), ')'));
        if (header->count > 0) read_both_ways(&readers[0], &readers[1]);
        free(tkg_npy_read_int32(&readers[2], size % 2));
    }
    for (int i = 0; i < 3; i++)
        tkg_npy_close(&readers[i]);
    return accepted;
}

/* Whatever a table says, the route that comes out of it must fit the GPU. */
static void route_with(const tkg_table *table, tkg_class calls, tkg_box box) {
    static const tkg_kernel kernels[] = {
        {.level = &tkg_topk_trivial, .threads = 256, .occupancy = 1},
        {.level = &tkg_topk_resident, .threads = 512, .vectors = 4, .occupancy = 2},
        {.level = &tkg_topk_cluster, .threads = 512, .vectors = 4, .occupancy = 1},
        {.level = &tkg_topk_sieve, .threads = 512, .vectors = 4, .occupancy = 2},
        {.level = &tkg_topk_pool, .threads = 512, .vectors = 4, .occupancy = 2},
        {.level = &tkg_topk_plan, .threads = 1024, .occupancy = 1},
    };
    static const tkg_limits limits = {
        .sm_count = 132,
        .shared_per_block = 227 << 10,
        .shared_per_sm = 228 << 10,
        .shared_reserved = 1 << 10,
        .l2_bytes = 50 << 20,
        .clusters = {[1] = 132, [2] = 66, [4] = 32, [8] = 15, [16] = 7},
        .kernels = kernels,
        .kernel_count = sizeof kernels / sizeof kernels[0],
    };
    tkg_shape shape = {
        .rows = box.rows,
        .width = box.width < TOPKGEN_MAX_WIDTH ? box.width : TOPKGEN_MAX_WIDTH,
        .k = calls.k == TKG_ANY_K ? 100 : calls.k,
        .dtype = calls.bits == 32 ? TOPKGEN_F32 : TOPKGEN_BF16,
        .planned = calls.planned,
        .workspace_bytes = SIZE_MAX,
    };
    tkg_route route;
    if (tkg_choose_route(&tkg_topk, table, TOPKGEN_PDL_TUNED, &shape, &limits, &route))
        assert(tkg_route_fits(&route, &shape, &limits));
}

static void route_by_thresholds(const tkg_table *table, tkg_class calls) {
    for (int64_t rows = 1; rows <= INT32_MAX; rows = 8 * rows + 7)
        for (int32_t width = 4096; width <= TOPKGEN_MAX_WIDTH; width *= 4)
            route_with(table, calls, (tkg_box){.rows = (int32_t)rows, .width = width});
}

bool fuzz_table(const uint8_t *data, size_t size) {
    tkg_table table;
    if (tkg_table_parse("input", (const char *)data, size, &table) != TOPKGEN_OK) {
        assert(strstr(topkgen_last_error(), "input: line "));
        assert(table.part_count == 0);
        return false;
    }
    const tkg_part *part = tkg_find_part(&table, &tkg_topk, false);
    for (int planned = 0; planned <= 1; planned++)
        route_by_thresholds(&table, (tkg_class){TKG_ANY_K, 32, planned});
    for (int i = 0; part && i < part->section_count; i++) {
        const tkg_section *section = &part->sections[i];
        route_by_thresholds(&table, section->calls);
        for (int rule = 0; rule < section->rule_count; rule++)
            route_with(&table, section->calls, section->rules[rule].box);
    }
    tkg_table_free(&table);
    return true;
}
