#include "tools/cli/file_uses.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/tuning.h"
#include "tools/cli/options.h"
#include "tools/cli/output_file.h"

tkg_file_use tkg_table_use(const char *option) {
    const char *path = tkg_table_path(option);
    /* The library takes "-" for a file's name. */
    if (path && strcmp(path, "-") == 0) path = "./-";
    return (tkg_file_use){option ? "--table" : "$TOPKGEN_TABLE", path, TKG_READS};
}

static bool is_dash(const tkg_file_use *use) {
    return strcmp(use->path, "-") == 0;
}

static bool look_up(const tkg_file_use *use, struct stat *status) {
    if (!is_dash(use)) return stat(use->path, status) == 0;
    return fstat(use->access == TKG_READS ? STDIN_FILENO : STDOUT_FILENO, status) == 0;
}

static bool would_be_one_file(const char *path, const char *other) {
    char *resolved = tkg_resolve_path(path), *other_resolved = tkg_resolve_path(other);
    const bool same = resolved && other_resolved && strcmp(resolved, other_resolved) == 0;
    free(resolved);
    free(other_resolved);
    return same;
}

static bool is_null_device(const struct stat *status) {
    struct stat null;
    return S_ISCHR(status->st_mode) && stat("/dev/null", &null) == 0 &&
           null.st_rdev == status->st_rdev;
}

static bool clash(const tkg_file_use *a, const tkg_file_use *b) {
    const int readers = (a->access == TKG_READS) + (b->access == TKG_READS);
    if (is_dash(a) && is_dash(b) && readers != 1) return true;
    struct stat first, second;
    if (!look_up(a, &first) || !look_up(b, &second))
        return readers == 0 && !is_dash(a) && !is_dash(b) && would_be_one_file(a->path, b->path);
    if (first.st_dev != second.st_dev || first.st_ino != second.st_ino) return false;
    if (S_ISDIR(first.st_mode) || is_null_device(&first)) return false;
    /* A file can be read twice, and a terminal or a socket carries each direction by itself. */
    if (readers == 2) return !S_ISREG(first.st_mode);
    return readers == 0 || !(S_ISCHR(first.st_mode) || S_ISSOCK(first.st_mode));
}

static const char *name_of(const tkg_file_use *use) {
    if (!is_dash(use)) return use->path;
    return use->access == TKG_READS ? "standard input" : "standard output";
}

static void report_clash(const tkg_file_use *a, const tkg_file_use *b) {
    const tkg_file_use *output = b->access == TKG_READS ? a : b;
    const tkg_file_use *other = output == a ? b : a;
    if (output->access == TKG_READS)
        tkg_cli_usage_error("only one file can come from %s, not both %s and %s", name_of(a),
                            a->role, b->role);
    else if (other->access == TKG_READS)
        tkg_cli_usage_error("%s would overwrite %s, which is also given as %s", output->role,
                            name_of(is_dash(output) ? other : output), other->role);
    else
        tkg_cli_usage_error("only one result can go to %s: of both %s and %s, one would overwrite "
                            "or garble the other",
                            name_of(is_dash(a) ? a : b), a->role, b->role);
}

bool tkg_check_file_uses(const tkg_file_use *uses, int count) {
    for (const tkg_file_use *use = uses; use < uses + count; use++) {
        if (!use->path) continue;
        for (const tkg_file_use *earlier = uses; earlier < use; earlier++) {
            if (!earlier->path || !clash(earlier, use)) continue;
            report_clash(earlier, use);
            return false;
        }
        if (use->access == TKG_WRITES_BINARY && tkg_is_standard_output(use->path) &&
            isatty(STDOUT_FILENO)) {
            tkg_cli_usage_error("a .npy file is not for a terminal: give %s a file, or pipe it",
                                use->role);
            return false;
        }
    }
    return true;
}
