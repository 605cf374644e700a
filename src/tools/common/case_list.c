#include "tools/common/case_list.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool make_room(tkg_case_list *list) {
    if (list->count < list->capacity) return true;
    const int32_t capacity = list->capacity ? 2 * list->capacity : 1024;
    void *grown = realloc((void *)list->items, (size_t)capacity * sizeof(tkg_case *));
    if (!grown) return false;
    list->items = (tkg_case **)grown;
    list->capacity = capacity;
    return true;
}

void tkg_add_case(tkg_case_list *list, int32_t kind, const void *item, size_t bytes) {
    tkg_case *copy = make_room(list) ? malloc(bytes) : NULL;
    if (!copy) {
        list->out_of_memory = true;
        return;
    }
    memcpy(copy, item, bytes);
    copy->kind = kind;
    copy->number = ++list->kind_counts[kind];
    list->items[list->count++] = copy;
}

void tkg_case_list_free(tkg_case_list *list) {
    for (int32_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free((void *)list->items);
    *list = (tkg_case_list){0};
}

void tkg_add_word(char *text, bool wanted, const char *word) {
    const size_t used = strlen(text);
    if (wanted) (void)snprintf(text + used, TKG_CASE_TEXT_SIZE - used, " %s", word);
}

void tkg_add_number(char *text, const char *name, int64_t value) {
    const size_t used = strlen(text);
    if (value) (void)snprintf(text + used, TKG_CASE_TEXT_SIZE - used, " %s=%" PRId64, name, value);
}
