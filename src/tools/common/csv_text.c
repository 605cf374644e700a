#include "tools/common/csv_text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "core/checks.h"

/* Bytes to text */

static topkgen_status too_large(void) {
    tkg_fail(TOPKGEN_OUT_OF_MEMORY, "it does not fit in memory");
    return TOPKGEN_OUT_OF_MEMORY;
}

static bool is_utf16(const char *bytes, size_t size) {
    return size >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0);
}

/* Stops early in a file that is no text, which may be endless. Leaves room for a terminator. */
static topkgen_status read_bytes(FILE *file, char **bytes, size_t *size) {
    size_t capacity = 0;
    do {
        capacity = 2 * capacity + 4096;
        char *grown = realloc(*bytes, capacity + 1);
        if (!grown) return too_large();
        *bytes = grown;
        *size += fread(grown + *size, 1, capacity - *size, file);
        TKG_REFUSE_IF(ferror(file), "%s", strerror(errno));
    } while (*size == capacity && (is_utf16(*bytes, *size) || !memchr(*bytes, '\0', *size)));
    return TOPKGEN_OK;
}

static topkgen_status decode_utf16(char **text, size_t *size) {
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    TKG_REFUSE_IF((intptr_t)decoder == -1, "this system cannot read UTF-16: save it as UTF-8");
    size_t room = 2 * *size;
    char *decoded = malloc(room + 1), *from = *text, *to = decoded;
    const bool whole = decoded && iconv(decoder, &from, size, &to, &room) != (size_t)-1;
    iconv_close(decoder);
    if (!decoded) return too_large();
    free(*text);
    *text = decoded;
    *size = (size_t)(to - decoded);
    TKG_REFUSE_IF(!whole, "its UTF-16 is damaged or cut short");
    return TOPKGEN_OK;
}

topkgen_status tkg_read_text(FILE *file, char **text) {
    size_t size = 0;
    *text = NULL;
    TKG_TRY(read_bytes(file, text, &size));
    if (is_utf16(*text, size)) TKG_TRY(decode_utf16(text, &size));
    (*text)[size] = '\0';
    TKG_REFUSE_IF(strncmp(*text, "PK\3\4", 4) == 0,
                  "it is a zip archive, such as .xlsx or .npz, and not text: save it as CSV");
    TKG_REFUSE_IF(strlen(*text) < size,
                  "byte %zu is zero, so it is not text: unpack it, or save it as CSV in UTF-8",
                  strlen(*text) + 1);
    return TOPKGEN_OK;
}

/* Lines and fields */

tkg_span tkg_take_line(char **text) {
    /* Every file of several that were joined may start with a byte-order mark. */
    if (strncmp(*text, "\xEF\xBB\xBF", 3) == 0) *text += 3;
    const tkg_span line = {*text, *text + strcspn(*text, "\r\n")};
    *text = line.end + (line.end[0] == '\r' && line.end[1] == '\n' ? 2 : line.end[0] != '\0');
    return line;
}

static bool is_padding(char c) {
    return c == ' ' || c == '\t' || c == '"';
}

/* Text pasted from a web page has no-break spaces. */
tkg_span tkg_trimmed(tkg_span text) {
    for (;;) {
        const ptrdiff_t length = text.end - text.at;
        if (length >= 1 && is_padding(text.at[0]))
            text.at++;
        else if (length >= 1 && is_padding(text.end[-1]))
            text.end--;
        else if (length >= 2 && memcmp(text.at, "\xC2\xA0", 2) == 0)
            text.at += 2;
        else if (length >= 2 && memcmp(text.end - 2, "\xC2\xA0", 2) == 0)
            text.end -= 2;
        else
            return text;
    }
}

bool tkg_take_field(tkg_span *rest, char separator, tkg_span *field) {
    if (!rest->at) return false;
    char *end = rest->at;
    for (bool quoted = false; end < rest->end && (quoted || *end != separator); end++)
        quoted ^= *end == '"';
    *field = tkg_trimmed((tkg_span){rest->at, end});
    rest->at = end < rest->end ? end + 1 : NULL;
    return true;
}

bool tkg_is_comment(tkg_span line) {
    line = tkg_trimmed(line);
    if (line.at == line.end || *line.at != '#') return false;
    const char *end = line.at + 1 + strspn(line.at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return end == line.at + 1 || end == line.end || !strchr("/!?", *end);
}

static int folded(char c) {
    return c == '_' || c == '-' ? ' ' : tolower((unsigned char)c);
}

bool tkg_is_called(tkg_span field, const char *name, size_t length) {
    if (field.end - field.at != (ptrdiff_t)length) return false;
    for (size_t i = 0; i < length; i++)
        if (folded(field.at[i]) != folded(name[i])) return false;
    return true;
}
