/* Says what a kernel did wrong, and where. */
#include <inttypes.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "machine.h"

#pragma weak __sanitizer_print_stack_trace
#pragma weak __sanitizer_set_death_callback

static void print_position(void) {
    if (!emu.warp) return;
    const emu_launch *launch = &emu.launch;
    (void)fprintf(stderr,
                  "  in %s, block (%u, %u) of (%u, %u), thread %u of %u, %u bytes shared\n"
                  "  TKG_EMULATOR_SEED=%" PRIu64 "\n",
                  launch->kernel->name, emu_here.block_x, emu_here.block_y, launch->grid_x,
                  launch->grid_y, emu_here.thread, launch->threads, launch->shared_bytes, emu.seed);
}

void emu_fault(const char *site, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)fflush(stdout);
    (void)fputs("emulator: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    if (site) (void)fprintf(stderr, "  at %s\n", site);
    print_position();
    if (emu.warp && __sanitizer_print_stack_trace) __sanitizer_print_stack_trace();
    _exit(EMU_FAULT_STATUS);
}

/* One line for each run of threads that wait at the same place. */
static void print_waiters(const emu_block *block) {
    const char *run_site = NULL;
    uint32_t run_start = 0;
    for (uint32_t thread = 0; thread <= emu.launch.threads; thread++) {
        const char *site = NULL;
        if (thread < emu.launch.threads) {
            const emu_warp *warp = &block->warps[thread / SIMT_LANES];
            if (warp->alive & (1U << (thread % SIMT_LANES)))
                site = warp->lanes[thread % SIMT_LANES].site;
        }
        if (site == run_site) continue;
        if (run_site)
            (void)fprintf(stderr, "block (%u, %u), threads %u to %u wait at %s\n", block->x,
                          block->y, run_start, thread - 1, run_site);
        run_site = site;
        run_start = thread;
    }
}

void emu_fault_deadlock(void) {
    for (uint32_t rank = 0; rank < emu.launch.cluster; rank++)
        print_waiters(&emu.blocks[rank]);
    emu_fault(NULL, "deadlock");
}

static struct sigaction earlier_action;

static void on_bad_access(int number, siginfo_t *info, void *context) {
    (void)context;
    if (!emu.warp) {
        sigaction(number, &earlier_action, NULL); /* not a kernel's: the access faults again */
        return;
    }
    if (emu.producers_running && emu_is_device_range(info->si_addr, 1))
        emu_fault(NULL, "global memory is touched before simt_await_producers");
    emu_fault(NULL, "an access out of bounds, at %p", info->si_addr);
}

void emu_catch_bad_accesses(void) {
    static bool installed;
    if (installed) return;
    installed = true;
    const struct sigaction action = {.sa_sigaction = on_bad_access, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, &earlier_action);
    if (__sanitizer_set_death_callback) __sanitizer_set_death_callback(print_position);
}
