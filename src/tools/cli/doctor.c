/* Engines are Python packages, so the Python package does the work. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/commands.h"
#include "tools/cli/options.h"

/* pip puts this program beside its environment's Python, which need not be the first on $PATH. */
static const char *find_python(char path[PATH_MAX]) {
    char self[PATH_MAX];
    const bool is_beside = realpath("/proc/self/exe", self) &&
                           snprintf(path, PATH_MAX, "%s/python3", dirname(self)) < PATH_MAX &&
                           access(path, X_OK) == 0;
    return is_beside ? path : "python3";
}

int tkg_command_doctor(int argc, char **argv) {
    int64_t device = 0;
    bool lists_calls = false;
    const tkg_option options[] = {
        {"--device", "N", "the GPU (default 0)", .integer = &device, .most = INT32_MAX},
        {"--calls", .help = "list every call with its file and line", .flag = &lists_calls},
        {0},
    };
    int status = TKG_EXIT_OK;
    if (!tkg_parse_options(argc, argv,
                           "Says what topkgen would replace in each installed engine, and how it\n"
                           "suits the GPU. It runs 'python3 -m topkgen doctor'.",
                           options, &status))
        return status;

    char path[PATH_MAX], device_option[32];
    const char *python = find_python(path);
    snprintf(device_option, sizeof device_option, "--device=%d", (int)device);
    execlp(python, python, "-m", "topkgen", "doctor", device_option, lists_calls ? "--calls" : NULL,
           NULL);
    return tkg_cli_error("cannot run %s: %s", python, strerror(errno));
}
