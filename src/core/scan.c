#include "core/scan.h"

#include <stdio.h>
#include <string.h>

#include "core/error.h"

/* <ctype.h> would follow the program's locale. */
static char lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool in_word(char c) {
    return is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z') || c == '_' || c == '-' || c == '.';
}

static bool is_visible(char c) {
    return c > ' ' && c <= '~';
}

/* Text pasted from a web page has no-break spaces. */
static bool skip_spaces(tkg_scan *scan) {
    const char *start = scan->at;
    while (scan->at < scan->end) {
        if (*scan->at == ' ' || *scan->at == '\t')
            scan->at++;
        else if (scan->end - scan->at >= 2 && memcmp(scan->at, "\xC2\xA0", 2) == 0)
            scan->at += 2;
        else
            break;
    }
    return scan->at != start;
}

bool tkg_scan_done(tkg_scan *scan) {
    skip_spaces(scan);
    return scan->at == scan->end;
}

bool tkg_scan_at_digit(tkg_scan *scan) {
    return !tkg_scan_done(scan) && is_digit(*scan->at);
}

bool tkg_scan_take(tkg_scan *scan, const char *expected) {
    skip_spaces(scan);
    const char *at = scan->at;
    for (; *expected; expected++, at++)
        if (at == scan->end || lower(*at) != *expected) return false;
    if (at < scan->end && in_word(at[-1]) && in_word(*at)) return false;
    scan->at = at;
    return true;
}

topkgen_status tkg_scan_unexpected(tkg_scan *scan, const char *what) {
    if (tkg_scan_done(scan))
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "expected %s, but the line ends", what);
    int length = 0;
    while (length < 40 && length < scan->end - scan->at && is_visible(scan->at[length]))
        length++;
    if (length == 0)
        return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "expected %s, but found the byte 0x%02X", what,
                        (unsigned char)*scan->at);
    return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "expected %s, but found '%.*s'", what, length,
                    scan->at);
}

topkgen_status tkg_scan_expect(tkg_scan *scan, const char *expected) {
    if (tkg_scan_take(scan, expected)) return TOPKGEN_OK;
    char what[64];
    (void)snprintf(what, sizeof what, "'%s'", expected);
    return tkg_scan_unexpected(scan, what);
}

topkgen_status tkg_scan_end(tkg_scan *scan) {
    return tkg_scan_done(scan) ? TOPKGEN_OK : tkg_scan_unexpected(scan, "the line's end");
}

topkgen_status tkg_scan_number(tkg_scan *scan, const char *name, int32_t least, int32_t most,
                               int32_t *value) {
    skip_spaces(scan);
    const char *at = scan->at;
    int64_t number = 0;
    while (at < scan->end && is_digit(*at) && number <= most)
        number = number * 10 + (*at++ - '0');
    const bool has_digits = at > scan->at;
    if (at < scan->end && (lower(*at) == 'k' || lower(*at) == 'm'))
        number <<= lower(*at++) == 'k' ? 10 : 20;
    if (!has_digits || (at < scan->end && in_word(*at)) || number < least || number > most) {
        char what[96];
        (void)snprintf(what, sizeof what, "a whole number from %d to %d for %s", least, most, name);
        return tkg_scan_unexpected(scan, what);
    }
    scan->at = at;
    *value = (int32_t)number;
    return TOPKGEN_OK;
}

topkgen_status tkg_scan_text(tkg_scan *scan, const char *name, char *text, size_t size) {
    size_t length = 0;
    for (;;) {
        const bool spaced = skip_spaces(scan) && length > 0;
        if (scan->at == scan->end) break;
        if (!is_visible(*scan->at)) return tkg_scan_unexpected(scan, "ASCII text");
        if (length + spaced + 1 >= size)
            return tkg_fail(TOPKGEN_INVALID_ARGUMENT, "%s is longer than %zu characters", name,
                            size - 1);
        if (spaced) text[length++] = ' ';
        text[length++] = *scan->at++;
    }
    text[length] = '\0';
    return TOPKGEN_OK;
}
