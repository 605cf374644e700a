/* Lists the barriers that run and leaves one out, to learn whether a missing one would show. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "machine.h"

enum { MOST_SITES = 1024 };

typedef struct barrier {
    const char *site;
    bool skipped;
} barrier;

static const char *choice;
static bool traces;

__attribute__((constructor)) static void read_environment(void) {
    choice = getenv("TKG_EMULATOR_SKIP_BARRIER");
    traces = getenv("TKG_EMULATOR_TRACE_BARRIERS") != NULL;
}

static bool names_site(const char *site) {
    const size_t length = strlen(site);
    const size_t wanted = strlen(choice);
    if (wanted > length || strcmp(site + length - wanted, choice) != 0) return false;
    return wanted == length || site[length - wanted - 1] == '/';
}

static barrier first_reached(const char *site, bool of_block) {
    static long block_barriers;
    const bool by_number = choice && of_block && ++block_barriers == strtol(choice, NULL, 10);
    const bool skipped = by_number || (choice && names_site(site));
    if (skipped || traces)
        (void)fprintf(stderr, "emulator: %s the barrier at %s\n", skipped ? "skipping" : "reached",
                      site);
    return (barrier){site, skipped};
}

bool emu_skips_barrier(const char *site, bool of_block) {
    static barrier seen[MOST_SITES];
    static int count;
    static int last;
    if (!choice && !traces) return false;
    if (seen[last].site == site) return seen[last].skipped;
    for (last = 0; last < count; last++)
        if (emu_same_site(seen[last].site, site)) break;
    if (last == MOST_SITES) emu_fault(site, "more than %d barriers", MOST_SITES);
    if (last == count) seen[count++] = first_reached(site, of_block);
    seen[last].site = site; /* each unit has its own copy of the text */
    return seen[last].skipped;
}
