/* What the host and the kernels agree on. */
#ifndef TKG_DEVICE_PARAMS_H
#define TKG_DEVICE_PARAMS_H

#include <stdint.h>

enum { TKG_MAX_BLOCKS = 16 };

/* Paths that ordinary scores seldom take. Checks count them to prove that they ran. */
#define TKG_RARE_PATHS(X)                                                                          \
    X(CROWDED_BIN, "crowded bin")                                                                  \
    X(PLATEAU, "plateau")                                                                          \
    X(CROWDED_SAMPLE, "crowded sample")                                                            \
    X(TOO_FEW, "too few survivors")                                                                \
    X(TOO_MANY, "too many survivors")                                                              \
    X(FULL_COUNT, "full count")                                                                    \
    X(ORPHAN_ROW, "row missing from the plan")

#define TKG_RARE_ENUM(name, text) TKG_RARE_##name,
enum { TKG_RARE_PATHS(TKG_RARE_ENUM) TKG_RARE_COUNT };
#undef TKG_RARE_ENUM

typedef struct tkg_params {
    const void *scores;
} tkg_params;

#endif
