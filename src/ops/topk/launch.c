#include "ops/topk/launch.h"

#include "ops/topk/args.h"
#include "templates/ops/topk/layout.h"

_Static_assert((int)TKG_SCORES_F32 == TOPKGEN_F32 && (int)TKG_SCORES_BF16 == TOPKGEN_BF16 &&
                   (int)TKG_SCORES_F16 == TOPKGEN_F16,
               "kernels take the caller's dtype as it is");
_Static_assert((int)TKG_MAX_BLOCKS >= TKG_LARGEST_CLUSTER, "kernels take any cluster");

tkg_geometry tkg_selection_geometry(const tkg_route *route, int32_t kernel_k) {
    const int32_t max_k = kernel_k == TKG_ANY_K ? tkg_topk.max_k : kernel_k;
    const int32_t inboxes = route->blocks > 1 ? TKG_INBOX_BYTES : 0;
    return (tkg_geometry){.shared_bytes =
                              (uint32_t)(TKG_INBOX_OFFSET(route->threads, max_k) + inboxes)};
}

void tkg_add_pages(tkg_geometry *geometry, int32_t pages) {
    geometry->pages_offset = geometry->shared_bytes;
    geometry->pages_capacity = (uint32_t)pages;
    geometry->shared_bytes += 4 * geometry->pages_capacity;
}

void tkg_add_entries(tkg_geometry *geometry, int32_t bytes) {
    geometry->entries_offset = geometry->shared_bytes;
    geometry->entries_capacity = (uint32_t)bytes / 8;
    geometry->shared_bytes += (uint32_t)bytes;
}

static uint32_t key_of_rank(uint32_t bits) {
    return bits >> 31 ? ~bits : bits | 0x80000000U;
}

static tkg_ranking ranking_of(const topkgen_args *args) {
    const uint32_t infinity = 0x7F800000U, minus_infinity = 0xFF800000U;
    tkg_ranking ranking = {
        .sign = 1, .nan_rank = TKG_ABOVE_ALL_BITS, .masked_rank = minus_infinity};
    if (args->smallest)
        ranking = (tkg_ranking){.sign = -1,
                                .nan_rank = TKG_BELOW_ALL_BITS,
                                .masked_rank = args->drop_masked ? TKG_DROPPED_BITS : infinity};
    if (args->nan == TOPKGEN_NAN_LOW) ranking.nan_rank = ranking.masked_rank;
    ranking.lowest_key = key_of_rank(args->smallest ? TKG_DROPPED_BITS : minus_infinity);
    ranking.dropped_key = args->drop_masked ? ranking.lowest_key : 0;
    return ranking;
}

tkg_params tkg_window_params(const topkgen_args *args) {
    const int64_t pitch = tkg_row_step(args->scores_pitch);
    tkg_params params = {.scores = args->scores,
                         .scores_pitch = pitch,
                         .scores_extent = (args->rows - 1) * pitch + args->width,
                         .counts = args->lengths,
                         .row_starts = args->row_starts,
                         .rows = (uint32_t)args->rows,
                         .width = (uint32_t)args->width,
                         .k = (uint32_t)(args->k - args->keep_first - args->keep_last),
                         .dtype = (uint32_t)args->dtype,
                         .tie_flip = args->ties == TOPKGEN_TIES_LOW ? UINT32_MAX : 0,
                         .zero = args->zeros == TOPKGEN_ZEROS_EQUAL ? 0.0F : -0.0F,
                         .next_n = 1,
                         .pool_size = 1,
                         .ranking = ranking_of(args),
                         .keep_first = (uint32_t)args->keep_first,
                         .keep_last = (uint32_t)args->keep_last,
                         .given_scores = args->scores,
                         .given_pitch = pitch};
    params.score_shift = args->dtype == TOPKGEN_F32 ? 2 : 1;
    const uint64_t pitch_bytes = (uint64_t)pitch << params.score_shift;
    const uint64_t width_bytes = (uint64_t)args->width << params.score_shift;
    const uint64_t start_bits =
        (uintptr_t)args->scores | pitch_bytes | params.keep_first << params.score_shift;
    params.regular = !args->row_starts && (start_bits | width_bytes) % 16 == 0;
    params.starts_on_lines = params.regular && start_bits % TKG_LINE_BYTES == 0;
    if (args->row_ends) {
        params.counts = args->row_ends;
        params.counts_form = TKG_COUNTS_ENDS;
    } else if (args->seq_lens) {
        params.counts = args->seq_lens;
        params.counts_form = TKG_COUNTS_SEQUENCES;
        params.next_n = (uint32_t)args->next_n;
        params.compress_ratio = (uint32_t)args->compress_ratio;
    }
    return params;
}

void tkg_set_outputs(tkg_params *params, const topkgen_args *args) {
    params->out_is_wide = args->out_int64 != NULL;
    params->out = args->out_int64 ? (int32_t *)args->out_int64 : args->out;
    params->out_pitch = args->out_pitch << params->out_is_wide;
    params->out_counts = args->out_counts;
    params->sorts = args->order == TOPKGEN_ORDER_SCORE;
    params->value_columns = (uint32_t)args->k;
    params->page_stride = (uint32_t)args->page_stride;
    params->out_indices = args->out_indices;
    params->out_indices_pitch = args->out_indices_pitch;
    params->out_values = args->out_values;
    params->out_values_pitch = args->out_values_pitch;
    params->offsets = args->offsets;
    params->table = args->page_table;
    params->table_pitch = tkg_row_step(args->table_pitch);
    params->table_rows = (uint32_t)args->table_rows;
    params->table_width = (uint32_t)args->table_width;
    params->row_to_batch = args->row_to_batch;
    params->table_starts = args->table_starts;
    params->page_shift =
        args->page_table ? (uint32_t)__builtin_ctzll((uint64_t)args->page_size) : 0;
    params->pool_size = (uint32_t)args->pool_size;
    params->tail_is_fixed = args->tail == TOPKGEN_TAIL_FIXED;
    params->token_lens = args->token_lens;
    params->columns = (uint32_t)topkgen_columns(args);
    params->plain_output = args->pool_size == 1 && !args->out_indices && !args->out_values &&
                           !args->out_int64 && !args->out_counts && !params->sorts &&
                           !args->keep_first && !args->keep_last && args->k <= TOPKGEN_MAX_K &&
                           (!args->page_table || args->page_stride == args->page_size);
}

tkg_params tkg_start_launch(const tkg_routed_call *call, const tkg_geometry *geometry,
                            tkg_launch *launch) {
    const topkgen_args *args = call->args;
    launch->kernel = call->kernel;
    launch->grid_x = (uint32_t)args->rows;
    launch->grid_y = (uint32_t)tkg_route_blocks(call->route);
    launch->threads = (uint32_t)call->route->threads;
    launch->shared_bytes = geometry->shared_bytes;
    launch->pdl = call->route->pdl != 0;

    tkg_params params = tkg_window_params(args);
    params.rare_counts = call->counters;
    params.releases_early = launch->pdl && !args->release_late;
    params.first_columns = (uint32_t)call->limits->sm_count / launch->grid_y + 1;
    params.pages_offset = geometry->pages_offset;
    params.pages_capacity = geometry->pages_capacity;
    params.entries_offset = geometry->entries_offset;
    params.entries_capacity = geometry->entries_capacity;
    tkg_set_outputs(&params, args);
    params.is_usual = args->dtype == TOPKGEN_F32 && params.regular && params.plain_output;
    return params;
}
