/* The back-end layer: the only place where device code meets PTX or the emulator. */
#ifndef TKG_DEVICE_SIMT_H
#define TKG_DEVICE_SIMT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;

typedef struct __attribute__((aligned(8))) u32x2 {
    u32 at[2];
} u32x2;

typedef struct __attribute__((aligned(16))) u32x4 {
    u32 at[4];
} u32x4;

/* Completes a phase when its one local arrival and all the bytes it expects have come. */
typedef struct __attribute__((aligned(8))) simt_mailbox {
    u64 state;
} simt_mailbox;

#ifdef TKG_EMULATOR
#include "simt_emulator.h"
#else
#include "simt/cuda.h"
#endif

#endif
