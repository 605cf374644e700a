/* Stackful coroutines. On x86-64 a switch is a dozen instructions; elsewhere it is ucontext's. */
#ifndef TKG_EMULATOR_FIBER_H
#define TKG_EMULATOR_FIBER_H

#include <stddef.h>

#ifdef __x86_64__
typedef struct emu_fiber {
    void *stack_pointer;
} emu_fiber;
#else
#include <ucontext.h>
typedef struct emu_fiber {
    ucontext_t context;
} emu_fiber;
#endif

/* `start` must switch away for good instead of returning. */
void emu_fiber_init(emu_fiber *fiber, void *stack, size_t bytes, void (*start)(void));
void emu_fiber_switch(emu_fiber *from, emu_fiber *to);

#endif
