#include "fiber.h"

#include <stdint.h>

#ifdef __x86_64__

__asm__(".text\n"
        ".globl emu_fiber_switch\n"
        ".hidden emu_fiber_switch\n"
        ".type emu_fiber_switch, @function\n"
        "emu_fiber_switch:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov (%rsi), %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        ".size emu_fiber_switch, . - emu_fiber_switch\n");

void emu_fiber_init(emu_fiber *fiber, void *stack, size_t bytes, void (*start)(void)) {
    enum { SAVED_REGISTERS = 6 };
    uintptr_t *top = (uintptr_t *)((char *)stack + bytes);
    *--top = 0; /* start's return address, which ends a backtrace */
    *--top = (uintptr_t)start;
    for (int i = 0; i < SAVED_REGISTERS; i++)
        *--top = 0;
    fiber->stack_pointer = top;
}

#else

void emu_fiber_init(emu_fiber *fiber, void *stack, size_t bytes, void (*start)(void)) {
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    fiber->context.uc_link = NULL;
    makecontext(&fiber->context, start, 0);
}

void emu_fiber_switch(emu_fiber *from, emu_fiber *to) {
    swapcontext(&from->context, &to->context);
}

#endif
