#include "core/table_lines.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/error.h"
#include "core/route_text.h"

static topkgen_status given_twice(const char *name) {
    return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s is given twice", name);
}

topkgen_status tkg_scan_origin(tkg_scan *scan, const char *others, tkg_origin *origin) {
    const struct {
        const char *name;
        char *text;
        size_t size;
    } texts[] = {
        {"gpu", origin->gpu, sizeof origin->gpu},
        {"arch", origin->arch, sizeof origin->arch},
        {"driver", origin->driver, sizeof origin->driver},
        {"toolkit", origin->toolkit, sizeof origin->toolkit},
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        if (!tkg_scan_take(scan, texts[i].name)) continue;
        if (texts[i].text[0]) return given_twice(texts[i].name);
        TKG_TRY(tkg_scan_expect(scan, "="));
        return tkg_scan_text(scan, texts[i].name, texts[i].text, texts[i].size);
    }
    if (!tkg_scan_take(scan, "sms")) {
        char what[160];
        (void)snprintf(what, sizeof what, "gpu, arch, sms, driver, toolkit, %s", others);
        return tkg_scan_unexpected(scan, what);
    }
    if (origin->sms) return given_twice("sms");
    TKG_TRY(tkg_scan_expect(scan, "="));
    return tkg_scan_number(scan, "sms", 1, INT32_MAX, &origin->sms);
}

topkgen_status tkg_origin_check(const tkg_origin *origin) {
    const char *missing = !origin->gpu[0]    ? "gpu"
                          : !origin->arch[0] ? "arch"
                          : !origin->sms     ? "sms"
                                             : NULL;
    if (missing) return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "'%s = ...' is missing above", missing);
    return TOPKGEN_OK;
}

topkgen_status tkg_scan_epoch(tkg_scan *scan, int32_t *epoch) {
    if (*epoch != TKG_NO_EPOCH) return given_twice("epoch");
    TKG_TRY(tkg_scan_expect(scan, "="));
    return tkg_scan_number(scan, "epoch", 0, INT32_MAX, epoch);
}

topkgen_status tkg_scan_kernels(tkg_scan *scan, int32_t *epoch) {
    static const char released[] = "6162c986f3b32cd8";
    if (*epoch != TKG_NO_EPOCH) return given_twice("kernels");
    char hash[32];
    TKG_TRY(tkg_scan_expect(scan, "="));
    TKG_TRY(tkg_scan_text(scan, "kernels", hash, sizeof hash));
    if (hash[0]) *epoch = strcasecmp(hash, released) == 0 ? 1 : 0;
    return TOPKGEN_OK;
}

static topkgen_status expect_name(tkg_scan *scan, const char *name, const char *sign) {
    TKG_TRY(tkg_scan_expect(scan, name));
    return tkg_scan_expect(scan, sign);
}

topkgen_status tkg_scan_class(tkg_scan *scan, const tkg_operator *op, tkg_class *calls) {
    *calls = (tkg_class){.k = TKG_ANY_K};
    TKG_TRY(expect_name(scan, "k", "="));
    if (!tkg_scan_take(scan, "any"))
        TKG_TRY(tkg_scan_number(scan, "k (or 'any')", 1, op->max_k, &calls->k));
    TKG_TRY(expect_name(scan, "bits", "="));
    calls->bits = tkg_scan_take(scan, "32") ? 32 : tkg_scan_take(scan, "16") ? 16 : 0;
    if (!calls->bits) return tkg_scan_unexpected(scan, "32 or 16 for bits");
    TKG_TRY(expect_name(scan, "planned", "="));
    calls->planned = tkg_scan_take(scan, "yes");
    if (!calls->planned && !tkg_scan_take(scan, "no"))
        return tkg_scan_unexpected(scan, "yes or no for planned");
    return tkg_scan_expect(scan, "]");
}

static topkgen_status scan_bound(tkg_scan *scan, const char *name, int32_t least, int32_t *bound) {
    *bound = TKG_NO_BOUND;
    if (tkg_scan_take(scan, "max")) return TOPKGEN_OK;
    return tkg_scan_number(scan, name, least, TKG_NO_BOUND, bound);
}

static void append_name(char *list, size_t size, const char *name) {
    const size_t used = strlen(list);
    (void)snprintf(list + used, size - used, "%s%s", used ? ", " : "one of ", name);
}

static topkgen_status scan_value(tkg_scan *scan, const tkg_threshold *threshold, int32_t *value) {
    if (threshold->unit != TKG_UNIT_CHOICE) return scan_bound(scan, threshold->name, 0, value);
    char choices[256] = "";
    for (*value = 0; threshold->choices[*value]; ++*value) {
        if (tkg_scan_take(scan, threshold->choices[*value])) return TOPKGEN_OK;
        append_name(choices, sizeof choices, threshold->choices[*value]);
    }
    return tkg_scan_unexpected(scan, choices);
}

static topkgen_status unknown_threshold(tkg_scan *scan, const tkg_gate *gate) {
    char names[256] = "";
    for (int index = 0; index < tkg_threshold_count(gate); index++)
        append_name(names, sizeof names, tkg_gate_threshold(gate, index)->name);
    return tkg_scan_unexpected(scan, names);
}

topkgen_status tkg_scan_thresholds(tkg_scan *scan, const tkg_gate *gate, int32_t *at) {
    const int count = tkg_threshold_count(gate);
    bool seen[TKG_MAX_THRESHOLDS] = {false};
    while (!tkg_scan_done(scan)) {
        int index = 0;
        while (index < count && !tkg_scan_take(scan, tkg_gate_threshold(gate, index)->name))
            index++;
        if (index == count) return unknown_threshold(scan, gate);
        const tkg_threshold *threshold = tkg_gate_threshold(gate, index);
        if (seen[index]) return given_twice(threshold->name);
        seen[index] = true;
        TKG_TRY(tkg_scan_expect(scan, "="));
        TKG_TRY(scan_value(scan, threshold, &at[index]));
    }
    return TOPKGEN_OK;
}

static topkgen_status scan_range(tkg_scan *scan, const char *name, int32_t *above, int32_t *bound) {
    *above = 0;
    if (tkg_scan_at_digit(scan)) {
        TKG_TRY(tkg_scan_number(scan, name, 0, TKG_NO_BOUND, above));
        TKG_TRY(tkg_scan_expect(scan, "<"));
    }
    TKG_TRY(expect_name(scan, name, "<="));
    return scan_bound(scan, name, 1, bound);
}

topkgen_status tkg_scan_rule(tkg_scan *scan, const tkg_operator *op, tkg_rule *rule) {
    TKG_TRY(scan_range(scan, "rows", &rule->box.rows_above, &rule->box.rows));
    TKG_TRY(scan_range(scan, "width", &rule->box.width_above, &rule->box.width));
    return tkg_scan_route(scan, op, &rule->route);
}
