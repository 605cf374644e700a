/* Prints a digest of the CPU back end's outputs for each of many seeded calls. Every machine, and a
 * build with any flags, must print the same. Inputs are made with integers alone.
 *
 * It fails by itself if a call reads outside its arrays, depends on the caller's float mode or
 * changes it, or if loading the library did. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/tools/common/random.h"
#include "src/topkgen.h"
#include "tests/support/odd_float_mode.h"

enum { SELECTIONS = 600, SCORINGS = TOPKGEN_MAX_HEADS, THREADS = 3 };
enum { ARRAYS = 5, MOST_BYTES = 1 << 20, HEAD_DIM = 128 };

static tkg_random generator = {1};

static int32_t between(int32_t least, int32_t most) {
    return tkg_random_between(&generator, least, most);
}

static void require(bool holds, const char *otherwise) {
    if (holds) return;
    (void)fprintf(stderr, "fingerprint: %s\n", otherwise);
    exit(EXIT_FAILURE);
}

/* Starts right after a page that cannot be read, or ends right before one. */
static void *guarded_array(int number, size_t bytes) {
    static char *areas[ARRAYS];
    if (!areas[number]) {
        const size_t page = (size_t)sysconf(_SC_PAGESIZE);
        char *area =
            mmap(NULL, MOST_BYTES + (2 * page), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        require(area != MAP_FAILED && !mprotect(area + page, MOST_BYTES, PROT_READ | PROT_WRITE),
                "no memory");
        areas[number] = area + page;
    }
    require(bytes <= MOST_BYTES, "an array is too large");
    return areas[number] + (between(0, 1) ? MOST_BYTES - bytes : 0);
}

/* Words of random bits where `varied` has ones, and of `fixed` elsewhere. */
typedef struct bit_pattern {
    uint32_t varied, fixed;
} bit_pattern;

static uint8_t *random_array(int number, int64_t bytes, bit_pattern pattern) {
    uint8_t *array = guarded_array(number, (size_t)bytes);
    uint32_t word = 0;
    for (int64_t at = 0; at < bytes; at++, word >>= 8) {
        if (at % 4 == 0) word = (tkg_random_bits(&generator) & pattern.varied) | pattern.fixed;
        array[at] = (uint8_t)word;
    }
    return array;
}

/* FNV-1a. */
static uint64_t digest_of(const uint8_t *bytes, size_t count) {
    uint64_t digest = 0xCBF29CE484222325U;
    for (size_t at = 0; at < count; at++)
        digest = (digest ^ bytes[at]) * 0x100000001B3U;
    return digest;
}

typedef struct call {
    const topkgen_args *select; /* one of these two */
    const topkgen_index_args *score;
    uint8_t *output;
    size_t output_bytes;
} call;

static uint64_t digest_after(topkgen_handle *handle, call what) {
    memset(what.output, 0x5A, what.output_bytes);
    const topkgen_status status = what.select ? topkgen_select(handle, what.select, NULL)
                                              : topkgen_index_scores(handle, what.score, NULL);
    require(status == TOPKGEN_OK, topkgen_last_error());
    return digest_of(what.output, what.output_bytes);
}

static void print_digest(topkgen_handle *handle, call what) {
    const uint64_t digest = digest_after(handle, what);
    printf("%016" PRIx64 "\n", digest);
    const float_mode usual = get_float_mode(), odd = enter_odd_float_mode();
    const uint64_t in_odd_mode = digest_after(handle, what);
    require(get_float_mode() == odd, "a call changed the float mode");
    set_float_mode(usual);
    require(in_odd_mode == digest, "the float mode changed a result");
}

static void select_once(topkgen_handle *handle, int turn) {
    /* Anything; subnormals and zeros; few values; infinities and NaNs among large numbers. */
    static const bit_pattern patterns[] = {
        {0xFFFFFFFF, 0}, {0x80038003, 0}, {0x81008100, 0x3C003C00}, {0x83818381, 0x7C007C00}};
    static const int32_t most_widths[] = {40, 300, 3000, 20000};
    topkgen_args args = TOPKGEN_ARGS_INIT;
    args.width = between(1, most_widths[turn % 4]);
    args.rows = between(1, turn % 4 ? 2 : 40);
    args.k = between(1, 1 + ((int32_t)args.width >> between(0, 8)));
    args.dtype = between(TOPKGEN_F32, TOPKGEN_F16);
    args.ties = between(0, 1);
    args.zeros = between(0, 1);
    args.order = between(0, 1);
    args.smallest = between(0, 1);
    args.nan = between(0, 1);
    args.drop_masked = between(0, 1);
    const int64_t score_bytes = args.dtype == TOPKGEN_F32 ? 4 : 2;
    args.scores = random_array(0, args.rows * args.width * score_bytes, patterns[between(0, 3)]);
    const size_t winners = (size_t)args.rows * (size_t)args.k,
                 bytes = 2 * winners * sizeof(int32_t);
    args.out = guarded_array(1, bytes);
    args.out_values = args.out + winners;
    printf("select %" PRId64 " x %" PRId64 ", k = %d: ", args.rows, args.width, args.k);
    print_digest(handle,
                 (call){.select = &args, .output = (uint8_t *)args.out, .output_bytes = bytes});
}

static void score_once(topkgen_handle *handle, int turn) {
    /* Near 1, so that every sum rounds; subnormal; anything, which overflows and has NaNs. */
    static const bit_pattern floats[] = {
        {0x81FFFFFF, 0x3E000000}, {0x807FFFFF, 0}, {0x81FFFFFF, 0x3E000000}, {0xFFFFFFFF, 0}};
    const uint32_t never_nan = 0xFDFDFDFD;
    const bit_pattern e4m3 = {turn % 16 == 7 ? 0xFFFFFFFF : never_nan, 0};
    topkgen_index_args args = TOPKGEN_INDEX_ARGS_INIT;
    args.heads = 1 + turn;
    args.rows = between(1, 3);
    args.width = 4 * (int64_t)between(1, turn % 32 == 31 ? 400 : 25); /* scales stay aligned */
    args.q = random_array(0, args.rows * args.heads * HEAD_DIM, e4m3);
    args.keys = random_array(1, args.width * HEAD_DIM, e4m3);
    args.weights = (float *)random_array(2, args.rows * args.heads * 4, floats[between(0, 3)]);
    args.key_scales = (float *)random_array(3, args.width * 4, floats[between(0, 3)]);
    const size_t bytes = (size_t)(args.rows * args.width) * sizeof(float);
    args.scores = guarded_array(4, bytes);
    printf("score %" PRId64 " x %" PRId64 ", %d heads: ", args.rows, args.width, args.heads);
    print_digest(handle,
                 (call){.score = &args, .output = (uint8_t *)args.scores, .output_bytes = bytes});
}

int main(void) {
    require(get_float_mode() == with_default_settings(get_float_mode()),
            "loading the library changed the float mode");
    topkgen_options options = TOPKGEN_OPTIONS_INIT;
    options.backend = TOPKGEN_BACKEND_CPU;
    options.cpu_threads = THREADS;
    topkgen_handle *handle = NULL;
    const topkgen_status status = topkgen_create(&options, &handle);
    require(status == TOPKGEN_OK, topkgen_last_error());
    for (int turn = 0; turn < SELECTIONS; turn++)
        select_once(handle, turn);
    for (int turn = 0; turn < SCORINGS; turn++)
        score_once(handle, turn);
    topkgen_destroy(handle);
    return EXIT_SUCCESS;
}
