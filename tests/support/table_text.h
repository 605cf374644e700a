#ifndef TKG_TEST_TABLE_TEXT_H
#define TKG_TEST_TABLE_TEXT_H

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "autotune/table_write.h"

static inline tkg_table read_table(const char *path) {
    tkg_table table;
    cr_assert_eq(tkg_table_read(path, &table), TOPKGEN_OK, "%s", topkgen_last_error());
    return table;
}

static inline tkg_table parse_table(const char *text) {
    tkg_table table;
    cr_assert_eq(tkg_table_parse("t", text, strlen(text), &table), TOPKGEN_OK, "%s",
                 topkgen_last_error());
    return table;
}

static inline int32_t count_rules(const tkg_table *table) {
    int32_t count = 0;
    for (int32_t i = 0; i < table->parts->section_count; i++)
        count += table->parts->sections[i].rule_count;
    return count;
}

/* Frees the table. The caller frees the text. */
static inline char *take_table_text(tkg_table *table) {
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    cr_assert(file);
    tkg_table_write(table, file);
    cr_assert_eq(fclose(file), 0);
    tkg_table_free(table);
    return text;
}

#endif
