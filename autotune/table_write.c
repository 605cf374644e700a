#include "autotune/table_write.h"

#include <ctype.h>

#include "core/route_text.h"

void tkg_origin_write(const tkg_origin *origin, const char *prefix, FILE *file) {
    fprintf(file, "%sgpu = %s\n", prefix, origin->gpu);
    fprintf(file, "%sarch = %s\n", prefix, origin->arch);
    fprintf(file, "%ssms = %d\n", prefix, origin->sms);
    if (origin->driver[0]) fprintf(file, "%sdriver = %s\n", prefix, origin->driver);
    if (origin->toolkit[0]) fprintf(file, "%stoolkit = %s\n", prefix, origin->toolkit);
    fprintf(file, "%skernels = %s\n", prefix, origin->kernels);
}

static void write_bound(const char *name, int32_t bound, FILE *file) {
    char text[16];
    if (bound == TKG_NO_BOUND)
        (void)snprintf(text, sizeof text, "max");
    else if (bound % (1 << 20) == 0)
        (void)snprintf(text, sizeof text, "%dM", bound >> 20);
    else if (bound % (1 << 10) == 0)
        (void)snprintf(text, sizeof text, "%dK", bound >> 10);
    else
        (void)snprintf(text, sizeof text, "%d", bound);
    fprintf(file, "%s<=%-4s ", name, text);
}

static void write_section(const tkg_table *table, const tkg_section *section, FILE *file) {
    if (section->calls.k == TKG_ANY_K)
        fprintf(file, "\n[k=any");
    else
        fprintf(file, "\n[k=%d", section->calls.k);
    fprintf(file, " bits=%d planned=%s]\n", section->calls.bits,
            section->calls.planned ? "yes" : "no");
    for (int32_t i = section->first; i < section->first + section->count; i++) {
        char text[TKG_ROUTE_TEXT_SIZE];
        write_bound("rows", table->rules[i].rows, file);
        write_bound("width", table->rules[i].width, file);
        fprintf(file, "%s\n", tkg_route_text(&table->rules[i].route, text));
    }
}

void tkg_table_write(const tkg_table *table, FILE *file) {
    fprintf(file,
            "topkgen-table %d\n"
            "# Written by 'topkgen tune'. A call takes the first rule that covers its shape.\n",
            TKG_TABLE_FORMAT);
    tkg_origin_write(&table->origin, "", file);
    for (int32_t i = 0; i < table->section_count; i++)
        write_section(table, &table->sections[i], file);
    fprintf(file, "\nend\n");
}

const char *tkg_table_file_name(const tkg_origin *origin, char name[TKG_TABLE_FILE_NAME_SIZE]) {
    size_t length = 0;
    for (const char *at = origin->gpu; *at; at++) {
        if (isalnum((unsigned char)*at))
            name[length++] = (char)tolower((unsigned char)*at);
        else if (length > 0 && name[length - 1] != '-')
            name[length++] = '-';
    }
    (void)snprintf(name + length, TKG_TABLE_FILE_NAME_SIZE - length, "%s%dsm.txt",
                   length > 0 && name[length - 1] != '-' ? "-" : "", origin->sms);
    return name;
}
