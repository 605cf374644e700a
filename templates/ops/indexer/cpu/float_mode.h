/* A thread's rounding, flush-to-zero and trap settings. <fenv.h> would need libm, and knows
 * nothing of flushing. Other processors than these keep the caller's. */
#ifndef TKG_INDEXER_CPU_FLOAT_MODE_H
#define TKG_INDEXER_CPU_FLOAT_MODE_H

#include <stdint.h>

typedef uint64_t float_mode;

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { DEFAULT_FLOAT_MODE = _MM_MASK_MASK };

static inline float_mode get_float_mode(void) {
    return _mm_getcsr();
}

static inline void set_float_mode(float_mode mode) {
    _mm_setcsr((unsigned)mode);
}

#else

enum { DEFAULT_FLOAT_MODE = 0 };

static inline float_mode get_float_mode(void) {
    float_mode mode = DEFAULT_FLOAT_MODE;
#if defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
#endif
    return mode;
}

static inline void set_float_mode(float_mode mode) {
    (void)mode;
#if defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
#endif
}

#endif

#endif
