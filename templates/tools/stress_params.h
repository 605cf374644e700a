/* What the checks and their helper kernels agree on. */
#ifndef TKG_STRESS_PARAMS_H
#define TKG_STRESS_PARAMS_H

#include <stdint.h>

enum { TKG_STRESS_THREADS = 256, TKG_STRESS_COPIES = 3 };

typedef struct tkg_stress_params {
    uint32_t cycles; /* to idle for */
    struct {
        uint32_t *to;
        const uint32_t *from;
        uint32_t words;
    } copies[TKG_STRESS_COPIES];
} tkg_stress_params;

#endif
