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

enum { MOST_OPEN = 4, MOST_LINKS = 40 };

static char *_Atomic unfinished[MOST_OPEN];

/* A signal mask would not do: the driver's threads can take a signal too. */
static _Atomic bool holding_signals;
static _Atomic int held_signal;

static void remove_unfinished_and_die(int signal_number) {
    held_signal = signal_number;
    if (holding_signals) return;
    for (int i = 0; i < MOST_OPEN; i++) {
        const char *path = unfinished[i];
        if (path) unlink(path);
    }
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

static void release_signals(void) {
    holding_signals = false;
    if (held_signal) remove_unfinished_and_die(held_signal);
}

static void clean_up_on_signals(void) {
    static const int fatal[] = {SIGABRT, SIGALRM, SIGHUP,  SIGINT,  SIGPIPE,
                                SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
    for (size_t i = 0; i < sizeof fatal / sizeof fatal[0]; i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) != 0 || action.sa_handler != SIG_DFL) continue;
        action.sa_handler = remove_unfinished_and_die;
        action.sa_flags = SA_RESTART;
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

static bool fail_in_stream(const tkg_output_file *output) {
    if (!output->sink) return fail(output);
    tkg_cli_error("cannot hold %s in a temporary file: %s; set TMPDIR", output->name,
                  strerror(errno));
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
    holding_signals = true;
    FILE *file = create_in(folder, &path);
    if (file) unlink(path);
    release_signals();
    if (!file)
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

/* The absolute path of a file or link in a folder that exists. To be freed. */
static char *in_real_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    char *given_folder = slash ? strndup(path, (size_t)(slash - path + 1)) : strdup(".");
    char *folder = given_folder ? realpath(given_folder, NULL) : NULL;
    char *resolved;
    if (!folder || asprintf(&resolved, "%s/%s", folder, slash ? slash + 1 : path) < 0)
        resolved = NULL;
    free(given_folder);
    free(folder);
    return resolved;
}

/* realpath() alone gives up on a link to a file that is yet to be written. */
char *tkg_resolve_path(const char *path) {
    errno = ENOENT;
    char *resolved = *path ? in_real_folder(path) : NULL;
    for (int links = 0; resolved && links < MOST_LINKS; links++) {
        char link[PATH_MAX] = {0}, next[2 * PATH_MAX];
        if (readlink(resolved, link, sizeof link - 1) < 0) return resolved;
        snprintf(next, sizeof next, "%s/%s", *link == '/' ? "" : dirname(resolved), link);
        free(resolved);
        resolved = in_real_folder(next);
    }
    if (resolved) errno = ELOOP;
    free(resolved);
    return NULL;
}

static bool open_beside(tkg_output_file *output, const char *path, const struct stat *old) {
    output->target = tkg_resolve_path(path);
    if (!output->target) return fail(output);
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", output->target);
    const char *folder = dirname(copy);
    holding_signals = true;
    output->stream = create_in(folder, &output->temporary);
    replace_unfinished(NULL, output->temporary);
    release_signals();
    if (!output->stream) {
        tkg_cli_error("cannot write %s: cannot create a file in %s: %s", path, folder,
                      strerror(errno));
        return false;
    }
    const mode_t mask = umask(0);
    umask(mask);
    /* Either may fail: only root gives a file away, and some file systems have no modes. */
    if (old) (void)!fchown(fileno(output->stream), old->st_uid, old->st_gid);
    fchmod(fileno(output->stream), old ? old->st_mode & 0777 : 0666 & ~mask);
    return true;
}

bool tkg_is_standard_output(const char *path) {
    struct stat status, own;
    return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && fstat(STDOUT_FILENO, &own) == 0 &&
                                      own.st_dev == status.st_dev && own.st_ino == status.st_ino);
}

bool tkg_output_open(tkg_output_file *output, const char *path) {
    clean_up_on_signals();
    *output = (tkg_output_file){.name = strcmp(path, "-") == 0 ? "standard output" : path};
    struct stat status;
    if (tkg_is_standard_output(path)) {
        output->sink = stdout;
    } else if (stat(path, &status) != 0) {
        return errno == ENOENT ? open_beside(output, path, NULL) : fail(output);
    } else if (S_ISREG(status.st_mode) && status.st_nlink > 0) { /* /dev/fd/N may have no name */
        return access(path, W_OK) == 0 ? open_beside(output, path, &status) : fail(output);
    } else {
        output->sink = fopen(path, "wb");
        if (!output->sink) return fail(output);
    }
    output->stream = tkg_scratch_file();
    return output->stream != NULL;
}

bool tkg_output_check(const tkg_output_file *output) {
    return !output->stream || !ferror(output->stream) || fail_in_stream(output);
}

static bool complete(const tkg_output_file *output) {
    if (fflush(output->stream) != 0 || ferror(output->stream)) return fail_in_stream(output);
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
    bool renamed = true;
    holding_signals = true;
    for (int i = 0; i < count && renamed; i++) {
        if (!outputs[i].temporary) continue;
        renamed = rename(outputs[i].temporary, outputs[i].target) == 0 || fail(&outputs[i]);
        if (renamed) forget_temporary(&outputs[i]);
    }
    release_signals();
    return renamed;
}

void tkg_output_close(tkg_output_file *output) {
    if (output->stream) fclose(output->stream);
    if (output->sink && output->sink != stdout) fclose(output->sink);
    if (output->temporary) unlink(output->temporary);
    forget_temporary(output);
    free(output->target);
    *output = (tkg_output_file){0};
}
