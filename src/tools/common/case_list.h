/* A case describes a call. With a seed it becomes a problem, which has a right answer. */
#ifndef TKG_CASE_LIST_H
#define TKG_CASE_LIST_H

#include "core/route.h"

enum { TKG_MOST_KINDS = 32, TKG_CASE_TEXT_SIZE = 640 };

/* An operator's own case starts with this. */
typedef struct tkg_case {
    int32_t kind;
    int32_t number; /* within its kind, from 1 */

    bool gpu_only;   /* it would take the CPU too long */
    bool tuned_only; /* no other route is forced */
    bool few_routes; /* it is one of very many, so a few routes are drawn for it */
    bool for_table;  /* it was built against the table's route, which always runs */
    bool has_route;  /* it was built against `route`, which always runs */
    tkg_route route;
    bool fresh_plan; /* for that route, if it takes one; otherwise any kind */
    bool without_plan;
} tkg_case;

/* A zeroed list is empty. */
typedef struct tkg_case_list {
    tkg_case **items;
    int32_t count, capacity;
    int32_t kind_counts[TKG_MOST_KINDS];
    bool out_of_memory;
} tkg_case_list;

/* Numbers and appends a copy of an operator's case, which has `bytes` bytes. */
void tkg_add_case(tkg_case_list *list, int32_t kind, const void *item, size_t bytes);
void tkg_case_list_free(tkg_case_list *list);

/* Each appends to a case's description, of TKG_CASE_TEXT_SIZE bytes, unless given false or 0. */
void tkg_add_word(char *text, bool wanted, const char *word);
void tkg_add_number(char *text, const char *name, int64_t value);

#endif
