/* The tensor cores' arithmetic, and the products of one warp. Sums are fp32, in the order of the
 * elements: a GPU rounds them in its own way. */
#include <string.h>

#include "machine.h"

enum { MOST_ROWS = 4 * EMU_WARP_ROWS, HALF_NAN = 0x7FFF, STEPS = EMU_DEPTH / 16 };

/* ---- Number formats. */

static float half_values[1 << 16], e4m3_values[1 << 8];
static uint16_t e4m3_halves[1 << 8];

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static float canonical(float value) {
    return __builtin_isnan(value) ? float_of(0x7FFFFFFF) : value;
}

/* `value` is NaN, or one that an fp16 holds. */
static uint32_t half_of(float value) {
    if (__builtin_isnan(value)) return HALF_NAN;
    const float rebiased = value * 0x1p-112F;
    uint32_t bits;
    memcpy(&bits, &rebiased, sizeof bits);
    return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7FFF);
}

static float finite_value(uint32_t bits, uint32_t exponent_bits, uint32_t fraction_bits) {
    const uint32_t one = 1U << fraction_bits, bias = (1U << (exponent_bits - 1)) - 1;
    const uint32_t fraction = bits % one, exponent = (bits / one) % (1U << exponent_bits);
    const float unit = float_of((127 + (exponent ? exponent : 1) - bias - fraction_bits) << 23);
    const float size = (float)(exponent ? one + fraction : fraction) * unit;
    return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

__attribute__((constructor)) static void fill_tables(void) {
    for (uint32_t bits = 0; bits < 1 << 16; bits++)
        half_values[bits] = (bits & 0x7C00) == 0x7C00
                                ? float_of((bits & 0x8000) << 16 | 0x7F800000 | bits << 13)
                                : finite_value(bits, 5, 10);
    for (uint32_t bits = 0; bits < 1 << 8; bits++) {
        e4m3_values[bits] = (bits & 0x7F) == 0x7F ? __builtin_nanf("") : finite_value(bits, 4, 3);
        e4m3_halves[bits] = (uint16_t)half_of(e4m3_values[bits]);
    }
}

uint32_t emu_widen_e4m3(uint32_t bytes) {
    return e4m3_halves[bytes & 255] | (uint32_t)e4m3_halves[bytes >> 8 & 255] << 16;
}

uint32_t emu_scale_halves(uint32_t pair, uint32_t power) {
    const float factor = (float)(1U << power);
    return half_of(half_values[pair & 0xFFFF] * factor) | half_of(half_values[pair >> 16] * factor)
                                                              << 16;
}

/* ---- Products. */

typedef float floats __attribute__((vector_size(32), aligned(4)));

static float row_values[MOST_ROWS][EMU_DEPTH], column_values[EMU_MOST_COLUMNS / 8][EMU_DEPTH][8];

/* Each product of two elements is exact, so fusing it with its sum changes nothing. */
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static void multiply(uint32_t row_count, uint32_t count, float products[][EMU_MOST_COLUMNS]) {
    enum { AT_ONCE = 4 };
    for (size_t n = 0; n < count / 8; n++)
        for (size_t first = 0; first < row_count; first += AT_ONCE) {
            floats sums[AT_ONCE] = {{0}};
            for (size_t element = 0; element < EMU_DEPTH; element++)
#pragma GCC unroll 4
                for (size_t row = 0; row < AT_ONCE; row++)
                    sums[row] += row_values[first + row][element] *
                                 *(const floats *)column_values[n][element];
            for (size_t row = 0; row < AT_ONCE; row++)
                *(floats *)&products[first + row][8 * n] = sums[row];
        }
}

void emu_multiply_tiles(const uint8_t *rows, uint32_t row_count, const uint8_t *columns,
                        uint32_t count, float products[][EMU_MOST_COLUMNS]) {
    for (size_t at = 0; at < (size_t)row_count * EMU_DEPTH; at++)
        row_values[at / EMU_DEPTH][at % EMU_DEPTH] = e4m3_values[rows[emu_swizzle(at)]];
    for (size_t column = 0; column < count; column++)
        for (size_t element = 0; element < EMU_DEPTH; element++)
            column_values[column / 8][element][column % 8] =
                e4m3_values[columns[emu_swizzle((column * EMU_DEPTH) + element)]];
    multiply(row_count, count, products);
}

void emu_deal_sums(const emu_operands *to, float products[][EMU_MOST_COLUMNS]) {
    for (size_t lane = 0; lane < SIMT_LANES; lane++)
        for (size_t at = 0; at < to->count / 2; at++)
            to->sums[lane][at] = canonical(
                products[(at / 2 % 2 * 8) + (lane / 4)][(at / 4 * 8) + (lane % 4 * 2) + (at % 2)]);
}

const emu_operands *emu_join_product(float *sums, uint32_t count, const void *rows,
                                     const void *columns, const char *site) {
    static emu_operands gathered[EMU_MAX_WARPS];
    emu_warp *warp = emu.warp;
    emu_operands *operands = &gathered[warp->index];
    if (warp->at_product > 0 && operands->count != count)
        emu_fault(site, "lanes disagree on a product's columns: %u or %u", count, operands->count);
    operands->count = count;
    operands->sums[emu.lane] = sums;
    operands->rows[emu.lane] = rows;
    operands->columns[emu.lane] = columns;
    warp->at_product = (warp->at_product + 1) % SIMT_LANES;
    return warp->at_product == 0 ? operands : NULL;
}

void emu_leave_product(const char *site) {
    emu_collective(EMU_BALLOT, 0, 0, site);
}

static void read_fragments(const emu_operands *operands, size_t lane) {
    const uint32_t (*rows)[4] = operands->rows[lane], (*columns)[2] = operands->columns[lane];
    for (size_t part = 0; part < (size_t)2 * STEPS; part++) {
        const size_t step = part / 2, half = part % 2, element = (8 * part) + (lane % 4 * 2);
        for (size_t i = 0; i < 2; i++) {
            const uint32_t pair = rows[step][(2 * half) + i];
            row_values[(8 * i) + (lane / 4)][element] = half_values[pair & 0xFFFF];
            row_values[(8 * i) + (lane / 4)][element + 1] = half_values[pair >> 16];
        }
        for (size_t n = 0; n < operands->count / 8; n++) {
            const uint32_t pair = columns[(STEPS * n) + step][half];
            column_values[n][element][lane / 4] = half_values[pair & 0xFFFF];
            column_values[n][element + 1][lane / 4] = half_values[pair >> 16];
        }
    }
}

void emu_warp_multiply(float *sums, uint32_t count, const void *rows, const void *columns,
                       const char *site) {
    if (count == 0 || count % 8 || count > EMU_MOST_COLUMNS)
        emu_fault(site, "a product of %u columns", count);
    const emu_operands *operands = emu_join_product(sums, count, rows, columns, site);
    if (operands) {
        static float products[EMU_WARP_ROWS][EMU_MOST_COLUMNS];
        for (size_t lane = 0; lane < SIMT_LANES; lane++)
            read_fragments(operands, lane);
        multiply(EMU_WARP_ROWS, count, products);
        emu_deal_sums(operands, products);
    }
    emu_leave_product(site);
}
