#include "executor/mcp/mend.h"

#include "common/text.h"
#include "executor/filter/scrub.h"

#include <ctype.h>

enum { ESCAPE_BYTES = 6 };

/* Whether the text starts with \uDXxx, where X is one of these. */
static bool starts_with_half(struct str text, const char *digits)
{
    return text.len >= ESCAPE_BYTES && str_starts(text, STR("\\u")) &&
           str_has(STR("dD"), text.ptr[2]) && str_has(str_from(digits), text.ptr[3]) &&
           isxdigit((unsigned char)text.ptr[4]) && isxdigit((unsigned char)text.ptr[5]);
}

/* The length of what the text starts with. */
static size_t measure(struct str text, bool *is_sound)
{
    const bool is_high = starts_with_half(text, "89abAB");
    *is_sound = true;
    if (is_high && starts_with_half(str_skip(text, ESCAPE_BYTES), "cdefCDEF"))
        return 2 * (size_t)ESCAPE_BYTES;
    if (str_starts(text, STR("\\\\")))
        return 2;
    const bool is_half = is_high || starts_with_half(text, "cdefCDEF");
    const size_t len = is_half ? ESCAPE_BYTES : text_decode(text, &(uint32_t){0});
    *is_sound = len && !is_half;
    return len ?: 1;
}

void mend_json(struct str text, struct buf *out)
{
    size_t from = 0;
    for (size_t at = 0, len = 1; at < text.len; at += len) {
        const unsigned char byte = (unsigned char)text.ptr[at];
        bool is_sound = true;
        len = byte == '\\' || byte > 0x7F ? measure(str_skip(text, at), &is_sound) : 1;
        if (is_sound)
            continue;
        buf_add(out, str_slice(text, from, at));
        buf_add(out, SCRUB_REPLACEMENT);
        from = at + len;
    }
    buf_add(out, str_skip(text, from));
}
