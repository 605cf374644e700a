/* Reads top-k's arguments into topkgen_args. A reader that returns false has raised an error. */
#ifndef TKG_PYTHON_TOPK_ARGS_H
#define TKG_PYTHON_TOPK_ARGS_H

#include "ops/topk/fields.h"
#include "python/values.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a term of a sum */
#define TKG_COUNT_WINDOW(member, kind, group, ...) +(((group) & TKG_WINDOW_GROUPS) != 0)
enum { TKG_WINDOW_FIELD_COUNT = TKG_TOPK_FIELDS(TKG_COUNT_WINDOW) };

/* The options that a call was given. */
typedef struct tkg_passed {
    const TVMFFIAny *values; /* one for each of tkg_fields */
    bool none_is_default;    /* even for an option that Python does not let be None */
} tkg_passed;

enum { TKG_NO_FIELD = -1 };

/* The first option whose array must be copied before it can be read, if any. */
int tkg_option_to_copy(const TVMFFIAny *values);

bool tkg_read_score_array(const TVMFFIAny *value, tkg_matrix *scores, topkgen_args *args);

/* Every option, once the scores and k are read. */
bool tkg_read_options(tkg_passed options, const tkg_matrix *scores, topkgen_args *args);

/* The window's options alone. A negative args->rows is taken from their arrays. */
bool tkg_read_window(tkg_passed options, const tkg_matrix *lead, topkgen_args *args);

bool tkg_read_plan(const char *name, const TVMFFIAny *value, const tkg_matrix *lead,
                   topkgen_args *args);

#endif
