#include "tools/cli/output_file.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/options.h"

enum { MOST_OPEN = 4 };

static char *_Atomic unfinished[MOST_OPEN];

static void remove_unfinished_and_die(int signal_number) {
    for (int i = 0; i < MOST_OPEN; i++) {
        const char *path = unfinished[i];
        if (path) unlink(path);
    }
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void clean_up_on_signals(void) {
    static const int fatal[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < sizeof fatal / sizeof fatal[0]; i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) != 0 || action.sa_handler != SIG_DFL) continue;
        action.sa_handler = remove_unfinished_and_die;
        sigaction(fatal[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* a size limit then shows as a failed write */
}

static void replace_unfinished(const char *old, char *new) {
    for (int i = 0; i < MOST_OPEN; i++) {
        if (unfinished[i] != old) continue;
        unfinished[i] = new;
        return;
    }
}

static bool fail(const tkg_output_file *output) {
    tkg_cli_error("cannot write %s: %s", output->name, strerror(errno));
    return false;
}

/* Creates FOLDER/.topkgen-XXXXXX; *path is then to be freed. */
static FILE *create_in(const char *folder, char **path) {
    if (asprintf(path, "%s/.topkgen-XXXXXX", folder) < 0) *path = NULL;
    int descriptor = *path ? mkstemp(*path) : -1;
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w+b");
    if (file) return file;
    if (descriptor >= 0) {
        close(descriptor);
        unlink(*path);
    }
    free(*path);
    *path = NULL;
    return NULL;
}

FILE *tkg_scratch_file(void) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder) folder = "/tmp";
    char *path;
    FILE *file = create_in(folder, &path);
    if (file)
        unlink(path);
    else
        tkg_cli_error("cannot create a temporary file in %s: %s; set TMPDIR", folder,
                      strerror(errno));
    free(path);
    return file;
}

bool tkg_copy_stream(FILE *from, FILE *to) {
    char buffer[1 << 16];
    while (!feof(from)) {
        size_t got = fread(buffer, 1, sizeof buffer, from);
        if (ferror(from) || fwrite(buffer, 1, got, to) != got) return false;
    }
    return fflush(to) == 0;
}

/* The absolute path, past any links, of a file that need not exist yet. To be freed. */
static char *resolve(const char *path) {
    char *resolved = realpath(path, NULL);
    if (resolved || errno != ENOENT) return resolved;
    const char *slash = strrchr(path, '/');
    char *given_folder = slash ? strndup(path, (size_t)(slash - path + 1)) : strdup(".");
    char *folder = given_folder ? realpath(given_folder, NULL) : NULL;
    if (!folder || asprintf(&resolved, "%s/%s", folder, slash ? slash + 1 : path) < 0)
        resolved = NULL;
    free(given_folder);
    free(folder);
    return resolved;
}

bool tkg_same_file(const char *path, const char *other) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) return false;
    char *resolved = resolve(path), *other_resolved = resolve(other);
    bool same = resolved && other_resolved && strcmp(resolved, other_resolved) == 0;
    free(resolved);
    free(other_resolved);
    return same;
}

static bool open_beside(tkg_output_file *output, const char *path, mode_t mode) {
    output->target = resolve(path);
    if (!output->target) return fail(output);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", output->target);
    output->stream = create_in(dirname(folder), &output->temporary);
    if (!output->stream) return fail(output);
    replace_unfinished(NULL, output->temporary);
    fchmod(fileno(output->stream), mode); /* some file systems have no modes */
    return true;
}

static bool is_standard_output(const struct stat *status) {
    struct stat own;
    return fstat(STDOUT_FILENO, &own) == 0 && own.st_dev == status->st_dev &&
           own.st_ino == status->st_ino;
}

bool tkg_output_open(tkg_output_file *output, const char *path) {
    clean_up_on_signals();
    bool dash = strcmp(path, "-") == 0;
    *output = (tkg_output_file){.name = dash ? "standard output" : path};
    struct stat status;
    if (!dash && stat(path, &status) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return open_beside(output, path, 0666 & ~mask);
    }
    if (dash || is_standard_output(&status)) {
        output->sink = stdout;
    } else if (S_ISREG(status.st_mode)) {
        if (access(path, W_OK) != 0) return fail(output);
        return open_beside(output, path, status.st_mode & 0777);
    } else {
        output->sink = fopen(path, "wb");
        if (!output->sink) return fail(output);
    }
    output->stream = tkg_scratch_file();
    return output->stream != NULL;
}

bool tkg_output_check(const tkg_output_file *output) {
    return !output->stream || !ferror(output->stream) || fail(output);
}

static bool complete(const tkg_output_file *output) {
    if (!tkg_output_check(output)) return false;
    if (fflush(output->stream) != 0) return fail(output);
    /* EINVAL: the file system cannot sync. */
    return output->sink || fsync(fileno(output->stream)) == 0 || errno == EINVAL || fail(output);
}

static bool send_to_sink(const tkg_output_file *output) {
    bool sent =
        fseek(output->stream, 0, SEEK_SET) == 0 && tkg_copy_stream(output->stream, output->sink);
    return sent || fail(output);
}

static void forget_temporary(tkg_output_file *output) {
    replace_unfinished(output->temporary, NULL);
    free(output->temporary);
    output->temporary = NULL;
}

bool tkg_output_commit(tkg_output_file *outputs, int count) {
    /* Renames go last: they are the least likely to fail, and only they replace anything. */
    for (int i = 0; i < count; i++)
        if (outputs[i].stream && !complete(&outputs[i])) return false;
    for (int i = 0; i < count; i++)
        if (outputs[i].stream && outputs[i].sink && !send_to_sink(&outputs[i])) return false;
    for (int i = 0; i < count; i++) {
        if (!outputs[i].temporary) continue;
        if (rename(outputs[i].temporary, outputs[i].target) != 0) return fail(&outputs[i]);
        forget_temporary(&outputs[i]);
    }
    return true;
}

void tkg_output_close(tkg_output_file *output) {
    if (output->stream) fclose(output->stream);
    if (output->sink && output->sink != stdout) fclose(output->sink);
    if (output->temporary) unlink(output->temporary);
    forget_temporary(output);
    free(output->target);
    *output = (tkg_output_file){0};
}
