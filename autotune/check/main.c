/* Fails the build if one of the tuning tables that it is given would be refused at run time. */
#include <stdio.h>
#include <stdlib.h>

#include "core/table_read.h"

int main(int argc, char **argv) {
    int result = EXIT_SUCCESS;
    for (int i = 1; i < argc; i++) {
        tkg_table table = {0};
        if (tkg_table_read(argv[i], &table) != TOPKGEN_OK) {
            fprintf(stderr, "%s\n", topkgen_last_error());
            result = EXIT_FAILURE;
        }
        tkg_table_free(&table);
    }
    return result;
}
