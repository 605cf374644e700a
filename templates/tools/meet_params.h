/* What the checks and the kernel that waits for another agree on. */
#ifndef TKG_MEET_PARAMS_H
#define TKG_MEET_PARAMS_H

#include <stdint.h>

enum { TKG_MEET_THREADS = 1024 };

typedef struct tkg_meet_params {
    uint32_t *arrivals;      /* each block adds 1 as it starts; may be NULL */
    const uint32_t *awaited; /* it then waits until this reaches `wanted`; may be NULL */
    uint32_t wanted;
    uint32_t cycles;   /* the time limit */
    uint32_t *gave_up; /* counts the blocks that reached it */
} tkg_meet_params;

#endif
