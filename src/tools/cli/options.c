#include "tools/cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/cli/commands.h"

enum { HELP_COLUMN = 30, HELP_WIDTH = 100 };

#define REPORT(prefix, format)                                                                     \
    do {                                                                                           \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        fputs(prefix, stderr);                                                                     \
        vfprintf(stderr, format, values);                                                          \
        fputc('\n', stderr);                                                                       \
        va_end(values);                                                                            \
    } while (0)

void tkg_cli_notice(const char *format, ...) {
    REPORT("topkgen: ", format);
}

int tkg_cli_error(const char *format, ...) {
    REPORT("topkgen: error: ", format);
    return TKG_EXIT_FAILURE;
}

int tkg_cli_usage_error(const char *format, ...) {
    REPORT("topkgen: error: ", format);
    return TKG_EXIT_USAGE;
}

static bool is_positional(const tkg_option *option) {
    return option->name[0] != '-';
}

/* Prints `text` from `column` on, wrapping its words back to `indent`. */
static void print_wrapped(const char *text, int column, int indent) {
    while (*text) {
        int word = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + word > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column < indent ? indent - column : column > indent;
        column += printf("%*s%.*s", gap, "", word, text);
        text += word;
        if (*text == '\n') {
            putchar('\n');
            column = 0;
        }
        if (*text) text++;
    }
    putchar('\n');
}

static void print_option(const tkg_option *option) {
    int column = printf("  ");
    if (option->letter) column += printf("-%c, ", option->letter);
    column += printf("%s", option->name);
    if (option->value && !is_positional(option)) column += printf(" %s", option->value);
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    print_wrapped(option->help, column, HELP_COLUMN);
}

static void print_help(const char *command, const char *summary, const tkg_option *options) {
    printf("Usage: topkgen %s", command);
    for (const tkg_option *option = options; option->name; option++) {
        if (is_positional(option))
            printf(option->required ? " %s" : " [%s]", option->name);
        else if (option->required)
            printf(" %s %s", option->name, option->value);
    }
    printf(" [options]\n\n");
    print_wrapped(summary, 0, 0);
    putchar('\n');
    for (const tkg_option *option = options; option->name; option++) {
        if (option->heading) printf("%s%s:\n", option == options ? "" : "\n", option->heading);
        print_option(option);
    }
    print_option(&(tkg_option){.name = "--help", .letter = 'h', .help = "show this help"});
}

static bool store_integer(const tkg_option *option, const char *text) {
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    bool valid = end != text && errno == 0;
    int suffix = toupper((unsigned char)*end);
    if (suffix == 'K' || suffix == 'M') {
        valid &= !__builtin_mul_overflow(number, suffix == 'K' ? 1 << 10 : 1 << 20, &number);
        end++;
    }
    if (!valid || *end || number < option->least || number > option->most) {
        tkg_cli_usage_error("%s needs a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                            option->name, option->least, option->most, text);
        return false;
    }
    *option->integer = number;
    return true;
}

static bool store_real(const tkg_option *option, const char *text) {
    char *end;
    double number = strtod(text, &end);
    bool in_range = number >= (double)option->least && number <= (double)option->most;
    if (end == text || *end || !in_range) {
        tkg_cli_usage_error("%s needs a number from %" PRId64 " to %" PRId64 ", not '%s'",
                            option->name, option->least, option->most, text);
        return false;
    }
    *option->real = number;
    return true;
}

static bool store_choice(const tkg_option *option, const char *text) {
    const char *word = option->value;
    for (int position = 0; *word; position++) {
        size_t length = strcspn(word, "|");
        if (length == strlen(text) && strncmp(word, text, length) == 0) {
            *option->choice = position;
            return true;
        }
        word += length + (word[length] == '|');
    }
    tkg_cli_usage_error("%s needs one of %s, not '%s'", option->name, option->value, text);
    return false;
}

static bool store(const tkg_option *option, const char *text) {
    if (option->integer) return store_integer(option, text);
    if (option->real) return store_real(option, text);
    if (option->choice) return store_choice(option, text);
    if (!*text) {
        tkg_cli_usage_error("%s is empty", option->name);
        return false;
    }
    *option->text = text;
    return true;
}

/* Finds "--name", "--name=VALUE", "-x", "-xVALUE" or "-x=VALUE"; *attached is VALUE or NULL. */
static const tkg_option *find_named(const tkg_option *options, const char *argument,
                                    const char **attached) {
    size_t length = argument[1] == '-' ? strcspn(argument, "=") : 2;
    *attached = argument[length] ? argument + length + (argument[length] == '=') : NULL;
    for (const tkg_option *option = options; option->name; option++) {
        if (strlen(option->name) == length && strncmp(option->name, argument, length) == 0)
            return option;
        if (option->letter == argument[1]) return option;
    }
    return NULL;
}

static uint64_t bit_of(const tkg_option *options, const tkg_option *option) {
    return UINT64_C(1) << (option - options);
}

static const tkg_option *next_positional(const tkg_option *options, uint64_t seen) {
    for (const tkg_option *option = options; option->name; option++)
        if (is_positional(option) && !(seen & bit_of(options, option))) return option;
    return NULL;
}

/* "-" is a file name, and "-1" a number. */
static bool looks_like_option(const char *argument) {
    return argument[0] == '-' && argument[1] && !isdigit((unsigned char)argument[1]);
}

/* Consumes argv[*at], and its value if that is the next argument. NULL after an error. */
static const tkg_option *take_named(int argc, char **argv, int *at, const tkg_option *options) {
    const char *value;
    const tkg_option *option = find_named(options, argv[*at], &value);
    if (!option) {
        tkg_cli_usage_error("unknown option '%s'; see 'topkgen %s --help'", argv[*at], argv[0]);
        return NULL;
    }
    if (option->flag) {
        if (value) tkg_cli_usage_error("%s takes no value", option->name);
        *option->flag = true;
        return value ? NULL : option;
    }
    if (!value && *at + 1 < argc && !looks_like_option(argv[*at + 1])) value = argv[++*at];
    if (!value) tkg_cli_usage_error("%s needs a value: %s", option->name, option->value);
    return value && store(option, value) ? option : NULL;
}

static const tkg_option *take_positional(const char *command, const char *argument,
                                         const tkg_option *options, uint64_t seen) {
    const tkg_option *option = next_positional(options, seen);
    if (!option)
        tkg_cli_usage_error("unexpected argument '%s'; see 'topkgen %s --help'", argument, command);
    return option && store(option, argument) ? option : NULL;
}

static bool asks_for_help(int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) return true;
    return false;
}

bool tkg_parse_options(int argc, char **argv, const char *summary, const tkg_option *options,
                       int *status) {
    if (asks_for_help(argc, argv)) {
        print_help(argv[0], summary, options);
        *status = TKG_EXIT_OK;
        return false;
    }
    *status = TKG_EXIT_USAGE;
    uint64_t seen = 0;
    bool options_ended = false;
    for (int at = 1; at < argc; at++) {
        if (!options_ended && strcmp(argv[at], "--") == 0) {
            options_ended = true;
            continue;
        }
        const tkg_option *option = !options_ended && looks_like_option(argv[at])
                                       ? take_named(argc, argv, &at, options)
                                       : take_positional(argv[0], argv[at], options, seen);
        if (!option) return false;
        seen |= bit_of(options, option);
    }
    for (const tkg_option *option = options; option->name; option++) {
        if (option->required && !(seen & bit_of(options, option))) {
            tkg_cli_usage_error("%s is required; see 'topkgen %s --help'", option->name, argv[0]);
            return false;
        }
    }
    *status = TKG_EXIT_OK;
    return true;
}
