#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/commands.h"
#include "tools/cli/options.h"
#include "topkgen.h"

typedef struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} command;

static const command commands[] = {
    {"select", tkg_command_select, "select the top k of each row of a .npy file"},
    {"generate", tkg_command_generate, "write synthetic scores to try it on"},
    {"verify", tkg_command_verify, "check every back end and kernel against the reference"},
    {"bench", tkg_command_bench, "time the GPU kernels against the floor"},
    {"tune", tkg_command_tune, "write a tuning table for this GPU, or check the one in use"},
    {"info", tkg_command_info, "show the build, the GPU, its table and a shape's route"},
    {"doctor", tkg_command_doctor, "say what would be replaced in SGLang, vLLM and transformers"},
    {NULL, NULL, NULL},
};

static void print_help(FILE *stream) {
    fputs("Usage: topkgen COMMAND [options]\n\n"
          "Exact, repeatable top-k of score rows, on a GPU or the CPU.\n\n"
          "Commands:\n",
          stream);
    for (const command *entry = commands; entry->name; entry++)
        fprintf(stream, "  %-12s%s\n", entry->name, entry->summary);
    fputs("\nOptions:\n"
          "  -h, --help  show this help; 'topkgen COMMAND --help' describes a command\n"
          "  --version   show the version\n",
          stream);
}

static int run_command(int argc, char **argv) {
    for (const command *entry = commands; entry->name; entry++)
        if (strcmp(entry->name, argv[0]) == 0) return entry->run(argc, argv);
    return tkg_cli_usage_error("unknown %s '%s'; see 'topkgen --help'",
                               argv[0][0] == '-' ? "option" : "command", argv[0]);
}

static int run(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return TKG_EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("topkgen %s\n", topkgen_version());
        return TKG_EXIT_OK;
    }
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
        strcmp(argv[1], "-h") == 0) {
        if (argc > 2) return run_command(2, (char *[]){argv[2], "--help", NULL});
        print_help(stdout);
        return TKG_EXIT_OK;
    }
    return run_command(argc - 1, argv + 1);
}

/* Otherwise an output could get the number of a closed stream, and with it our messages. Using
 * such a stream still fails. */
static void hold_standard_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0) open("/", O_PATH);
}

int main(int argc, char **argv) {
    hold_standard_descriptors();
    int status = run(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == TKG_EXIT_OK)
        return tkg_cli_error("cannot write to standard output: %s", strerror(errno));
    return status;
}
