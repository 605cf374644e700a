/* What a tile copy reads and writes. mailbox.c decides when. */
#include <string.h>

#include "machine.h"

enum { CHUNK = 16, PLAIN_ALIGNMENT = 128 };

static const uint32_t nan_fill = 0x7FF77FF7;

/* The tile's indices along an axis that are inside the array. */
typedef struct span {
    int64_t first, end;
} span;

static span inside(const emu_tile *tile, int axis) {
    const int64_t corner = tile->corner[axis];
    const int64_t left = (int64_t)tile->map.extents[axis] - corner;
    return (span){corner < 0 ? -corner : 0,
                  left < tile->map.tile[axis] ? left : tile->map.tile[axis]};
}

static bool is_outside(const emu_tile *tile) {
    for (int axis = 0; axis < 3; axis++)
        if (inside(tile, axis).first >= inside(tile, axis).end) return true;
    return false;
}

static size_t array_offset(const emu_tile *tile, int64_t x, int64_t y, int64_t z) {
    return ((size_t)(tile->corner[0] + x) * tile->map.element_bytes) +
           ((size_t)(tile->corner[1] + y) * tile->map.pitches[0]) +
           ((size_t)(tile->corner[2] + z) * tile->map.pitches[1]);
}

static uint32_t tile_bytes(const emu_tile_map *map) {
    return map->tile[0] * map->tile[1] * map->tile[2] * map->element_bytes;
}

uint32_t emu_check_tile(const emu_tile *tile, const void *shared, const char *site) {
    const emu_tile_map *map = &tile->map;
    if (map->tag != EMU_TILE_MAP_TAG) emu_fault(site, "a tile map that the driver did not encode");
    emu_shared_offset(shared, tile_bytes(map),
                      map->swizzled ? EMU_SWIZZLE_ALIGNMENT : PLAIN_ALIGNMENT, site);
    if ((int64_t)tile->corner[0] * map->element_bytes % CHUNK)
        emu_fault(site, "misaligned tile, from element %d of its rows", tile->corner[0]);
    if (emu.producers_running) emu_fault(site, "a fetch before simt_await_producers");
    if (!is_outside(tile) &&
        !emu_is_readable(map->base, array_offset(tile, inside(tile, 0).end, inside(tile, 1).end - 1,
                                                 inside(tile, 2).end - 1)))
        emu_fault(site, "the tile at (%d, %d, %d) leaves its allocation", tile->corner[0],
                  tile->corner[1], tile->corner[2]);
    return tile_bytes(map);
}

static void swizzle_rows(uint8_t *to, size_t bytes) {
    for (size_t at = 0; at < bytes; at += CHUNK) {
        const size_t other = emu_swizzle(at);
        if (other <= at) continue;
        uint8_t kept[CHUNK];
        memcpy(kept, to + at, CHUNK);
        memcpy(to + at, to + other, CHUNK);
        memcpy(to + other, kept, CHUNK);
    }
}

void emu_copy_tile(const emu_tile *tile, uint8_t *to) {
    const emu_tile_map *map = &tile->map;
    const size_t bytes = tile_bytes(map);
    memset(to, 0, bytes);
    for (size_t at = 0; map->nan_outside && at < bytes; at += sizeof nan_fill)
        memcpy(to + at, &nan_fill, sizeof nan_fill);
    if (is_outside(tile)) return;

    const span xs = inside(tile, 0), ys = inside(tile, 1), zs = inside(tile, 2);
    for (int64_t z = zs.first; z < zs.end; z++)
        for (int64_t y = ys.first; y < ys.end; y++) {
            const int64_t element = (((z * map->tile[1]) + y) * map->tile[0]) + xs.first;
            memcpy(to + (element * map->element_bytes),
                   map->base + array_offset(tile, xs.first, y, z),
                   (size_t)(xs.end - xs.first) * map->element_bytes);
        }
    if (map->swizzled) swizzle_rows(to, bytes);
}
