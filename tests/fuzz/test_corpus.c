/* Replays the fuzzers' seeds and findings. A file's name says whether it is to be accepted. */
#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "targets.h"

typedef bool target_function(const uint8_t *data, size_t size);

/* From an allocation of its exact size, so that the sanitizer sees a read past the end. */
static bool accepts(target_function *target, const uint8_t *data, size_t size) {
    uint8_t *copy = malloc(size ? size : 1);
    cr_assert_not_null(copy);
    bool accepted = target(memcpy(copy, data, size), size);
    free(copy);
    return accepted;
}

static void replay(const char *folder, target_function *target) {
    char pattern[4096];
    snprintf(pattern, sizeof pattern, "%s/%s/*", CORPUS, folder);
    glob_t found;
    cr_assert_eq(glob(pattern, 0, NULL, &found), 0, "nothing matches %s", pattern);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        static uint8_t data[1 << 16];
        FILE *file = fopen(path, "rb");
        cr_assert_not_null(file, "%s", path);
        size_t size = fread(data, 1, sizeof data, file);
        fclose(file);
        bool good = strstr(strrchr(path, '/'), "/good-") != NULL;
        cr_expect_eq(accepts(target, data, size), good, "%s", path);
        /* A table's last byte is a line end that it can do without. */
        for (size_t cut = 0; good && cut + 1 < size; cut++)
            cr_expect_not(accepts(target, data, cut), "%s cut to %zu bytes", path, cut);
    }
    globfree(&found);
}

/* Only the stream: a sanitizer's report still reaches the descriptor. */
static void silence_refusals(void) {
    stderr = fopen("/dev/null", "w");
    cr_assert_not_null(stderr);
}

Test(corpus, npy, .init = silence_refusals) {
    replay("npy", fuzz_npy);
}

Test(corpus, table) {
    replay("table", fuzz_table);
}
