/* What the warp level's host code and kernels agree on. Each warp has a part of shared memory, with
 * a record for each of its rows, and then lists that have a line for each. */
#ifndef TKG_DEVICE_WARP_LAYOUT_H
#define TKG_DEVICE_WARP_LAYOUT_H

/* `out` takes bare indices, if it can in whole aligned vectors; or tokens, which are translated,
 * copied or counted. */
enum { TKG_AS_INDICES, TKG_AS_VECTORS, TKG_AS_TOKENS };

/* A lane holds runs of scores, which are this long whatever their type. */
enum { TKG_WARP_RUN_BYTES = 32 };

enum { TKG_WARP_RECORD_BYTES = 48 };

/* An odd number of quads, so that the lines start in different banks. */
#define TKG_WARP_PITCH(most_winners) ((most_winners) | 4)

/* A winner takes a 16-bit index. To be sorted, it also takes a key and a second index. */
#define TKG_WARP_BYTES(rows, most_winners, sorts)                                                  \
    (((rows) * (TKG_WARP_RECORD_BYTES + TKG_WARP_PITCH(most_winners) * ((sorts) ? 8 : 2)) + 15) /  \
     16 * 16)

#endif
