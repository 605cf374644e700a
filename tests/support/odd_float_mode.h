/* Float settings that a caller may have, and that must change no result. */
#ifndef TKG_TEST_ODD_FLOAT_MODE_H
#define TKG_TEST_ODD_FLOAT_MODE_H

#include "templates/ops/indexer/cpu/float_mode.h"

/* Subnormals are flushed, sums round down, and no flag is raised. Returns the mode as the processor
 * then holds it. */
static inline float_mode enter_odd_float_mode(void) {
#if defined(__x86_64__)
    const float_mode reads_subnormals_as_zero = 0x40;
    set_float_mode(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | reads_subnormals_as_zero | _MM_ROUND_DOWN);
#elif defined(__aarch64__)
    const float_mode rounds_down = 2 << 22, flushes = 1 << 24, drops_nan_payloads = 1 << 25;
    set_float_mode(rounds_down | flushes | drops_nan_payloads);
#endif
    return get_float_mode();
}

#endif
