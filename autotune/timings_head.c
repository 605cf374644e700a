#include "autotune/timings_head.h"

#include <string.h>

#include "autotune/table_write.h"
#include "core/error.h"
#include "core/table_lines.h"

void tkg_timings_head_write(const tkg_timings *timings, int32_t row_count, FILE *file) {
    const tkg_limits *limits = &timings->limits;
    tkg_origin_write(&timings->origin, "# ", file);
    fprintf(file, "# epoch = %d\n", timings->epoch);
    fprintf(file,
            "# limits = shared_per_block %d shared_per_sm %d shared_reserved %d l2_bytes %lld "
            "pdl %d clusters",
            limits->shared_per_block, limits->shared_per_sm, limits->shared_reserved,
            (long long)limits->l2_bytes, limits->pdl);
    for (int blocks = 1; blocks <= TKG_LARGEST_CLUSTER; blocks++)
        fprintf(file, " %d", limits->clusters[blocks]);
    if (limits->cluster_sms > 0) fprintf(file, " cluster_sms %d", limits->cluster_sms);
    fprintf(file, "\n# timings = %d\n", row_count);
}

static topkgen_status scan_limit(tkg_scan *scan, const char *name, int32_t most, int32_t *value) {
    TKG_TRY(tkg_scan_expect(scan, name));
    return tkg_scan_number(scan, name, 0, most, value);
}

static topkgen_status scan_limits(tkg_scan *scan, tkg_limits *limits) {
    enum { MOST_SHARED = 1 << 24, MOST_SMS = 1 << 16 };
    int32_t l2_bytes = 0;
    int32_t pdl = 0;
    if (limits->sm_count) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "limits is given twice");
    TKG_TRY(tkg_scan_expect(scan, "="));
    TKG_TRY(scan_limit(scan, "shared_per_block", MOST_SHARED, &limits->shared_per_block));
    TKG_TRY(scan_limit(scan, "shared_per_sm", MOST_SHARED, &limits->shared_per_sm));
    TKG_TRY(scan_limit(scan, "shared_reserved", MOST_SHARED, &limits->shared_reserved));
    TKG_TRY(scan_limit(scan, "l2_bytes", INT32_MAX, &l2_bytes));
    TKG_TRY(scan_limit(scan, "pdl", 1, &pdl));
    TKG_TRY(tkg_scan_expect(scan, "clusters"));
    for (int blocks = 1; blocks <= TKG_LARGEST_CLUSTER; blocks++)
        TKG_TRY(
            tkg_scan_number(scan, "clusters", blocks == 1, MOST_SMS, &limits->clusters[blocks]));
    if (tkg_scan_take(scan, "cluster_sms"))
        TKG_TRY(tkg_scan_number(scan, "cluster_sms", 1, TKG_LARGEST_CLUSTER, &limits->cluster_sms));
    limits->sm_count = limits->clusters[1];
    limits->l2_bytes = l2_bytes;
    limits->pdl = pdl;
    return TOPKGEN_OK;
}

static topkgen_status scan_row_count(tkg_scan *scan, int32_t *count) {
    TKG_TRY(tkg_scan_expect(scan, "="));
    return tkg_scan_number(scan, "timings", 0, INT32_MAX, count);
}

topkgen_status tkg_timings_head_read(const char *comment, tkg_timings *timings) {
    if (!strchr(comment, '=')) return TOPKGEN_OK;
    tkg_scan scan = {comment, comment + strlen(comment)};
    if (tkg_scan_take(&scan, "epoch"))
        TKG_TRY(tkg_scan_epoch(&scan, &timings->epoch));
    else if (tkg_scan_take(&scan, "kernels"))
        TKG_TRY(tkg_scan_kernels(&scan, &timings->epoch));
    else if (tkg_scan_take(&scan, "limits"))
        TKG_TRY(scan_limits(&scan, &timings->limits));
    else if (tkg_scan_take(&scan, "timings"))
        TKG_TRY(scan_row_count(&scan, &timings->saved_rows));
    else
        TKG_TRY(tkg_scan_origin(&scan, "epoch, limits or timings", &timings->origin));
    return tkg_scan_end(&scan);
}

topkgen_status tkg_timings_head_check(const tkg_timings *timings) {
    TKG_TRY(tkg_origin_check(&timings->origin));
    if (timings->epoch == TKG_NO_EPOCH)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "'epoch = ...' is missing above");
    return TOPKGEN_OK;
}

topkgen_status tkg_timings_check_rows(const char *path, const tkg_timings *head,
                                      int32_t row_count) {
    if (row_count < head->saved_rows)
        return tkg_fail(
            TOPKGEN_INVALID_ARGUMENT,
            "%.400s is cut short: it holds %d of its %d timings. If rows were removed on "
            "purpose, remove the line '# timings = %d' too",
            path, row_count, head->saved_rows, head->saved_rows);
    if (row_count == 0) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%.400s holds no timings", path);
    return TOPKGEN_OK;
}
