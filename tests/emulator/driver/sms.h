/* Sets of the fake GPU's SMs, and what fits on them, as measured on an H100. A cluster never spans
 * two GPCs. Unless it packs, each of its blocks needs an SM of its own, and blocks that would fit
 * one SM together take only whole pairs of SMs, and one more. */
#ifndef TKG_FAKE_SMS_H
#define TKG_FAKE_SMS_H

#include "emulator.h"

enum { FAKE_MOST_SMS = 256, FAKE_PORTABLE_CLUSTER = 8 };

typedef struct fake_sms {
    uint64_t bits[FAKE_MOST_SMS / 64];
    int largest_cluster;
} fake_sms;

fake_sms fake_all_sms(void);
int fake_count_sms(const fake_sms *sms);
fake_sms fake_sms_without(fake_sms sms, const fake_sms *others);
void fake_add_sms(fake_sms *sms, const fake_sms *more);

/* Up to `count` SMs, `together` at a time from the GPC that has most left, and single ones from
 * whole pairs first. That is the worst placement for the clusters that get the rest. */
fake_sms fake_spread_over(fake_sms sms, int count, int together);

/* How many of the launch's clusters these SMs run at once. */
int fake_active_clusters(const fake_sms *sms, const emu_launch *launch);

#endif
