/* A thread's rounding, flush-to-zero and trap settings, and the exception flags that it has raised.
 * <fenv.h> would need libm, and knows nothing of flushing. Other processors than these keep the
 * caller's. */
#ifndef TKG_INDEXER_CPU_FLOAT_MODE_H
#define TKG_INDEXER_CPU_FLOAT_MODE_H

#include <stdint.h>

typedef uint64_t float_mode;

#if defined(__x86_64__)
#include <xmmintrin.h>

static inline float_mode get_float_mode(void) {
    return _mm_getcsr();
}

static inline void set_float_mode(float_mode mode) {
    _mm_setcsr((unsigned)mode);
}

static inline float_mode with_default_settings(float_mode mode) {
    return (mode & _MM_EXCEPT_MASK) | _MM_MASK_MASK;
}

#elif defined(__aarch64__)

/* The settings are in the low half, and the flags in the high one. */
static inline float_mode get_float_mode(void) {
    uint64_t settings, flags;
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(settings), "=r"(flags) : : "memory");
    return settings | flags << 32;
}

static inline void set_float_mode(float_mode mode) {
    const uint64_t settings = mode & UINT32_MAX, flags = mode >> 32;
    __asm__ volatile("msr fpcr, %0; msr fpsr, %1" : : "r"(settings), "r"(flags) : "memory");
}

static inline float_mode with_default_settings(float_mode mode) {
    return mode >> 32 << 32;
}

#else

static inline float_mode get_float_mode(void) {
    return 0;
}

static inline void set_float_mode(float_mode mode) {
    (void)mode;
}

static inline float_mode with_default_settings(float_mode mode) {
    return mode;
}

#endif

#endif
