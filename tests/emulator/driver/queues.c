/* The emulator runs one kernel at a time, so the two ways in which the checks' kernels overlap
 * others are played here:
 *
 *   `meet` runs twice, to arrive and to wait. In between it holds its SMs, and other streams run.
 * It reaches its time limit when nothing else can go on.
 *
 *   `stress` as a PDL dependent awaits nothing, so it runs before a kernel that releases it. */
#include "queues.h"

#include <stdlib.h>
#include <string.h>

#include "templates/tools/meet_params.h"

CUstream fake_streams;

static double now_microseconds;
static fake_sms held_sms;

CUresult fake_append(work_list *list, const work *item, const void *payload) {
    work *copy = malloc(sizeof *copy + item->payload_bytes);
    if (!copy) return CUDA_ERROR_OUT_OF_MEMORY;
    *copy = *item;
    copy->next = NULL;
    if (item->payload_bytes) memcpy(copy->payload, payload, item->payload_bytes);
    *(list->last ? &list->last->next : &list->first) = copy;
    list->last = copy;
    return CUDA_SUCCESS;
}

static void drop_first(work_list *list) {
    work *item = list->first;
    list->first = item->next;
    if (!list->first) list->last = NULL;
    free(item);
}

void fake_discard(work_list *list) {
    while (list->first)
        drop_first(list);
}

static bool runs_kernel(const work *item) {
    return item && item->kind == WORK_LAUNCH && !item->skipped;
}

static bool is_of_level(const work *item, const char *level) {
    return runs_kernel(item) && strstr(item->launch.kernel->name, level);
}

static bool is_hasty(const work *item) {
    return is_of_level(item, "_stress_") && item->launch.pdl;
}

/* Returns whether it released its consumers. */
static bool emulate(const work *item, const void *argument) {
    emu_launch launch = item->launch;
    launch.argument = argument;
    launch.pdl &= !is_hasty(item);
    /* Its other threads only take up room, and are slow to emulate. */
    if (is_of_level(item, "_meet_")) launch.threads = 1;
    return emu_run(&launch);
}

static tkg_meet_params meeting_of(const work *item) {
    tkg_meet_params params;
    memcpy(&params, item->payload, sizeof params);
    return params;
}

static void start_meeting(work *item, fake_sms free_sms) {
    emulate(item, &(tkg_meet_params){.arrivals = meeting_of(item).arrivals});
    item->started = true;
    if (item->launch.shared_bytes < (uint32_t)fake_device.shared_per_block) return;
    item->held = fake_spread_over(free_sms, (int)item->launch.grid_x, 1);
    fake_add_sms(&held_sms, &item->held);
}

static bool still_waits(const work *item) {
    const tkg_meet_params params = meeting_of(item);
    return params.awaited && *params.awaited < params.wanted;
}

static void end_meeting(const work *item) {
    tkg_meet_params params = meeting_of(item);
    params.arrivals = NULL;
    params.cycles = 0;
    emulate(item, &params);
    held_sms = fake_sms_without(held_sms, &item->held);
}

static void run_kernel(const work *item) {
    work *reader = is_hasty(item->next) ? item->next : NULL;
    if (reader) emulate(reader, reader->payload);
    const bool released = emulate(item, item->payload);
    if (reader) reader->skipped = released;
}

static void perform_first(work_list *list) {
    const work *item = list->first;
    now_microseconds += 1 + ((double)item->bytes * 1e-6);
    if (item->kind == WORK_LAUNCH) {
        const emu_launch *launch = &item->launch;
        if (!item->skipped) (item->started ? end_meeting : run_kernel)(item);
        now_microseconds +=
            (launch->pdl ? 0.5 : 1) + (1e-5 * launch->grid_x * launch->grid_y * launch->threads);
    } else if (item->kind == WORK_COPY) {
        memmove(item->to, item->from ? item->from : item->payload, item->bytes);
    } else if (item->kind == WORK_FILL) {
        uint8_t *to = item->to;
        const size_t whole = item->bytes / 4 * 4;
        for (size_t at = 0; at < whole; at += 4)
            memcpy(to + at, &item->pattern, 4);
        memcpy(to + whole, &item->pattern, item->bytes - whole);
    } else {
        item->event->microseconds = now_microseconds;
        item->event->pending = false;
    }
    drop_first(list);
}

/* False if the list is empty, or must wait. */
static bool advance(work_list *list) {
    work *item = list->first;
    if (!item || (item->started && still_waits(item))) return false;
    if (runs_kernel(item) && !item->started) {
        const fake_sms free_sms = fake_sms_without(item->sms, &held_sms);
        if (fake_count_sms(&held_sms) > 0 && fake_active_clusters(&free_sms, &item->launch) == 0)
            return false;
        if (is_of_level(item, "_meet_")) {
            start_meeting(item, free_sms);
            return true;
        }
    }
    perform_first(list);
    return true;
}

static bool give_up(work_list *list) {
    if (!list->first || !list->first->started) return false;
    perform_first(list);
    return true;
}

/* Tries this list, and then the streams, until one succeeds. */
static bool try_each(bool (*step)(work_list *), work_list *list) {
    bool stepped = step(list);
    for (CUstream stream = fake_streams; stream && !stepped; stream = stream->next)
        stepped = step(&stream->waiting);
    return stepped;
}

void fake_finish(work_list *list) {
    while (list->first)
        if (!try_each(advance, list)) try_each(give_up, list);
}
