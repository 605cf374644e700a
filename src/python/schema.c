#include "python/schema.h"

#include <stdio.h>

void tkg_declare_options(int groups, char text[TKG_SCHEMA_SIZE]) {
    char alias = 'a'; /* each written tensor has its own */
    text[0] = '\0';
    for (int id = 0; id < TKG_FIELD_COUNT; id++) {
        const tkg_field *field = &tkg_fields[id];
        if (!(field->group & groups)) {
            continue;
        }
        char *end = text + strlen(text);
        const size_t room = (size_t)(text + TKG_SCHEMA_SIZE - end);
        switch (field->kind) {
        case TKG_NUMBER:
            if (tkg_field_may_be_none(field)) {
                snprintf(end, room, "int? %s=None\n", field->name);
            } else {
                snprintf(end, room, "int %s=%d\n", field->name, field->fallback);
            }
            break;
        case TKG_SWITCH:
            snprintf(end, room, field->opposite ? "bool %s=True\n" : "bool %s=False\n",
                     field->opposite ? field->opposite : field->name);
            break;
        case TKG_CHOICE:
            snprintf(end, room, "str %s='%s'\n", field->name, field->words[0]);
            break;
        case TKG_PER_ROW:
        case TKG_PER_REQUEST:
        case TKG_PAGE_TABLE:
        case TKG_SCHEDULE:
            snprintf(end, room, "Tensor? %s=None\n", field->name);
            break;
        case TKG_OUT_INDICES:
        case TKG_OUT_VALUES:
        case TKG_OUT_COUNTS:
            snprintf(end, room, id == TKG_FIELD_out ? "Tensor(%c!) %s\n" : "Tensor(%c!)? %s=None\n",
                     alias++, field->name);
            break;
        }
    }
}
