#include "warden/policy/syntax/ecma.h"

#include <ctype.h>

/* PCRE's \s is ASCII alone. */
#define SPACES "\\t-\\r "

static bool add_escape(struct buf *out, struct str *rest, bool in_class)
{
    if (rest->len == 0)
        return false;
    const char c = rest->ptr[0];
    *rest = str_skip(*rest, 1);
    if (c == 's' || (c == 'S' && !in_class))
        buf_add_text(out, in_class ? SPACES : c == 's' ? "[" SPACES "]" : "[^" SPACES "]");
    else if (str_has(STR("dDwWnrtf^$\\.*+?()[]{}|/"), c) || (c == '-' && in_class))
        buf_printf(out, "\\%c", c);
    else if (ispunct((unsigned char)c) || c == ' ') /* may not be escaped there */
        buf_add_byte(out, c);
    else
        return false;
    return true;
}

/* From after the "[". */
static bool add_class(struct buf *out, struct str *rest)
{
    buf_add_text(out, str_take_byte(rest, '^') ? "[^" : "[");
    if (str_starts(*rest, STR("]")))
        return false;
    while (rest->len && rest->ptr[0] != '[') {
        const char c = rest->ptr[0];
        *rest = str_skip(*rest, 1);
        if (c != '\\')
            buf_add_byte(out, c);
        else if (!add_escape(out, rest, true))
            return false;
        if (c == ']')
            return true;
    }
    return false;
}

/* From after the "{". */
static bool add_count(struct buf *out, struct str *rest)
{
    const struct str least = str_take_digits(rest);
    const bool is_range = str_take_byte(rest, ',');
    const struct str most = str_take_digits(rest);
    buf_printf(out, "{%.*s%s%.*s}", STR_ARG(least), is_range ? "," : "", STR_ARG(most));
    return least.len && str_take_byte(rest, '}');
}

static bool add_item(struct buf *out, struct str *rest)
{
    const char c = rest->ptr[0];
    *rest = str_skip(*rest, 1);
    switch (c) {
    case '\\':
        return add_escape(out, rest, false);
    case '[':
        return add_class(out, rest);
    case '{':
        return add_count(out, rest) && !str_starts(*rest, STR("+"));
    case '.':
        buf_add_text(out, "[\\s\\S]");
        return true;
    case ']':
    case '}':
        buf_printf(out, "\\%c", c);
        return true;
    case '(':
        buf_add_byte(out, c);
        return str_starts(*rest, STR("?:")) ||
               !(str_starts(*rest, STR("?")) || str_starts(*rest, STR("*")));
    default:
        buf_add_byte(out, c);
        return !(str_has(STR("*+?"), c) && str_starts(*rest, STR("+")));
    }
}

bool ecma_add_pattern(struct buf *out, struct str source)
{
    buf_add_text(out, "^(?:");
    while (source.len)
        if (!add_item(out, &source))
            return false;
    buf_add_text(out, ")$");
    return true;
}

#define ECMA_SPACES "\\s\\p{Z}\\uFEFF"

/* From after the backslash. */
static bool add_ecma_escape(struct buf *out, struct str *rest, bool in_class, struct error *err)
{
    if (str_take_byte(rest, 's'))
        buf_add_text(out, in_class ? ECMA_SPACES : "[" ECMA_SPACES "]");
    else if (!in_class && str_take_byte(rest, 'S'))
        buf_add_text(out, "[^" ECMA_SPACES "]");
    else if (str_take_byte(rest, 'v'))
        buf_add_text(out, "\\x0B");
    else if (str_starts(*rest, STR("u{")))
        return fail(err, ERR_INVALID, "\\u{...} is not supported; write the character itself");
    else {
        buf_printf(out, "\\%.*s", STR_ARG(str_slice(*rest, 0, 1)));
        *rest = str_skip(*rest, 1);
    }
    return true;
}

bool ecma_compile(struct arena *arena, struct str source, const struct regex **out,
                  struct error *err)
{
    CLEANUP(buf_release) struct buf pcre = buf_with_limit(MIB);
    for (bool in_class = false; source.len > 0;) {
        const char c = source.ptr[0];
        source = str_skip(source, 1);
        if (c == '\\') {
            if (!add_ecma_escape(&pcre, &source, in_class, err))
                return false;
        } else if (c == '.' && !in_class) {
            buf_add_text(&pcre, "[^\\n\\r\\u2028\\u2029]");
        } else {
            buf_add_text(&pcre, c == '[' && in_class ? "\\" : "");
            buf_add_byte(&pcre, c);
            in_class = c == '[' || (in_class && c != ']');
        }
    }
    return buf_finish(&pcre, &source, err) && regex_new(arena, source, REGEX_ECMA, out, err);
}
