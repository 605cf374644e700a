#ifndef TKG_TEST_TABLE_TEXT_H
#define TKG_TEST_TABLE_TEXT_H

#include <criterion/criterion.h>
#include <stdlib.h>

#include "autotune/table_write.h"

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
