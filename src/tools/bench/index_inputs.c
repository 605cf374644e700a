#include "tools/bench/index_inputs.h"

#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "ops/indexer/check/reference.h"
#include "templates/ops/indexer/params.h"
#include "tools/common/random.h"
#include "tools/common/scores.h"

/* Periods are prime, so that rows, and pairs of a key and a scale, seldom repeat. */
static const struct {
    size_t item_bytes, period;
} kinds[TKG_INPUT_COUNT] = {
    [TKG_INPUT_PAGES] = {TKG_PAGE_KEY_BYTES + TKG_PAGE_SCALE_BYTES, 4099},
    [TKG_INPUT_KEYS] = {TKG_HEAD_DIM, 131101},
    [TKG_INPUT_SCALES] = {sizeof(float), 262147},
    [TKG_INPUT_QUERIES] = {TKG_HEAD_DIM, 32771},
    [TKG_INPUT_WEIGHTS] = {sizeof(float), 65537},
};

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static void draw_e4m3(const tkg_index_inputs *inputs, tkg_random *random, uint8_t *to,
                      size_t count) {
    for (size_t at = 0; at < count; at += 4) {
        const uint64_t bits = tkg_random_bits(random);
        for (size_t i = 0; i < 4; i++)
            to[at + i] = inputs->normal_e4m3[(bits >> (16 * i)) % TKG_NORMAL_DRAWS];
    }
}

static void draw_scales(tkg_random *random, unsigned char *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const float scale = 0.5F + tkg_random_unit(random);
        memcpy(to + i * sizeof scale, &scale, sizeof scale);
    }
}

static void make_item(const tkg_index_inputs *inputs, tkg_input input, size_t index) {
    tkg_random random = tkg_random_for(input, index);
    unsigned char *to = inputs->blocks[input] + tkg_input_bytes(input, index);
    if (input == TKG_INPUT_PAGES) {
        draw_e4m3(inputs, &random, to, TKG_PAGE_KEY_BYTES);
        draw_scales(&random, to + TKG_PAGE_KEY_BYTES, TKG_PAGE_KEYS);
    } else if (input == TKG_INPUT_SCALES) {
        draw_scales(&random, to, 1);
    } else if (input == TKG_INPUT_WEIGHTS) {
        memcpy(to, &inputs->normal[tkg_random_bits(&random) % TKG_NORMAL_DRAWS], sizeof(float));
    } else {
        draw_e4m3(inputs, &random, to, TKG_HEAD_DIM);
    }
}

static topkgen_status make_items(tkg_index_inputs *inputs, tkg_input input, size_t count) {
    if (!inputs->has_draws) {
        tkg_generate_scores(TKG_SCORES_NORMAL, 0, inputs->normal, TKG_NORMAL_DRAWS);
        for (size_t i = 0; i < TKG_NORMAL_DRAWS; i++)
            inputs->normal_e4m3[i] = tkg_e4m3_bits(inputs->normal[i]);
        inputs->has_draws = true;
    }
    if (!inputs->blocks[input])
        inputs->blocks[input] = malloc(tkg_input_bytes(input, kinds[input].period));
    if (!inputs->blocks[input])
        return tkg_fail(TOPKGEN_OUT_OF_MEMORY, "cannot allocate the indexer's inputs");
    while (inputs->made[input] < count)
        make_item(inputs, input, inputs->made[input]++);
    return TOPKGEN_OK;
}

void tkg_index_inputs_free(tkg_index_inputs *inputs) {
    for (int input = 0; input < TKG_INPUT_COUNT; input++)
        free(inputs->blocks[input]);
}

size_t tkg_input_bytes(tkg_input input, size_t count) {
    return count * kinds[input].item_bytes;
}

topkgen_status tkg_input_write(tkg_index_inputs *inputs, tkg_input input, size_t count, void *to,
                               const tkg_runtime *runtime, void *stream) {
    const size_t block = least(count, kinds[input].period);
    TKG_TRY(make_items(inputs, input, block));
    TKG_TRY(runtime->copy(to, inputs->blocks[input], tkg_input_bytes(input, block), TKG_TO_DEVICE,
                          stream));
    for (size_t done = block; done < count; done *= 2)
        TKG_TRY(runtime->copy((char *)to + tkg_input_bytes(input, done), to,
                              tkg_input_bytes(input, least(done, count - done)), TKG_ON_DEVICE,
                              stream));
    return TOPKGEN_OK;
}

const void *tkg_input_item(const tkg_index_inputs *inputs, tkg_input input, size_t index) {
    return inputs->blocks[input] + tkg_input_bytes(input, index % kinds[input].period);
}
