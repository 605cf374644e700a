/* Command-line parsing, help and messages, shared by every subcommand.
 *
 *     int64_t k = 512;
 *     const tkg_option options[] = {
 *         {"FILE", .help = "what to read", .required = true, .text = &path},
 *         {"-k", "K", "scores to select (default 512)", .integer = &k, .least = 1, .most = 4096},
 *         {"--ties", "low|high", "which index wins", .choice = &ties},
 *         {0},
 *     };
 *     int status;
 *     if (!tkg_parse_options(argc, argv, "What the command does.", options, &status))
 *         return status;
 */
#ifndef TKG_OPTIONS_H
#define TKG_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct tkg_option {
    const char *name;  /* "--long", "-x", or without a dash a positional argument */
    const char *value; /* how help shows the value; for a choice, its words: "auto|cpu|cuda" */
    const char *help;
    char letter; /* a short alias of a long name */
    bool required;
    const char *heading; /* starts a new section of the help */

    /* Set exactly one. It keeps its value when the option is absent. */
    bool *flag;
    int64_t *integer; /* from least to most; the suffixes K and M mean 2^10 and 2^20 */
    double *real;     /* finite, from least to most */
    const char **text;
    int *choice; /* the word's position in `value` */
    int64_t least, most;
} tkg_option;

/* Parses a subcommand's arguments against at most 64 options, which end with {0}. False means that
 * it printed the help or an error, and the command should return *status. */
bool tkg_parse_options(int argc, char **argv, const char *summary, const tkg_option *options,
                       int *status);

#define TKG_FORMAT_ARGUMENT __attribute__((format(printf, 1, 2)))

/* Each prints one line on standard error, after "topkgen: ". */
TKG_FORMAT_ARGUMENT void tkg_cli_notice(const char *format, ...);
TKG_FORMAT_ARGUMENT int tkg_cli_error(const char *format, ...);       /* TKG_EXIT_FAILURE */
TKG_FORMAT_ARGUMENT int tkg_cli_usage_error(const char *format, ...); /* TKG_EXIT_USAGE */

#endif
