#include "common/urlencode.h"

static int hex_value(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    const int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool url_decode(struct arena *arena, struct str text, enum url_part part, struct str *out,
                struct error *err)
{
    char *bytes = ARENA_NEW(arena, char, text.len + 1, err);
    if (!bytes)
        return false;
    size_t len = 0;
    for (size_t at = 0; at < text.len; at++) {
        const char *c = text.ptr + at;
        if (*c == '%' && text.len - at > 2 && hex_value(c[1]) >= 0 && hex_value(c[2]) >= 0) {
            bytes[len++] = (char)(hex_value(c[1]) * 16 + hex_value(c[2]));
            at += 2;
        } else {
            bytes[len++] = (char)(*c == '+' && part == URL_FIELD ? ' ' : *c);
        }
    }
    *out = (struct str){bytes, len};
    return true;
}

void url_add_encoded(struct buf *out, struct str text)
{
    for (size_t at = 0; at < text.len; at++) {
        if (str_is_name(str_slice(text, at, at + 1), "-._~/", 1))
            buf_add_byte(out, text.ptr[at]);
        else
            buf_printf(out, "%%%02X", (unsigned char)text.ptr[at]);
    }
}

/* Moves *fields past the next field of that name. */
static bool take_field(struct str *fields, const char *name, struct str *value)
{
    while (fields->len) {
        struct str field = {0}, key = {0};
        str_cut(*fields, '&', &field, fields);
        str_cut(field, '=', &key, value);
        if (str_is(key, name))
            return true;
    }
    return false;
}

bool url_field(struct arena *arena, struct str fields, const char *name, struct str *out,
               struct error *err)
{
    *out = (struct str){0};
    struct str value = {0};
    return !take_field(&fields, name, &value) || url_decode(arena, value, URL_FIELD, out, err);
}

bool url_fields(struct arena *arena, struct str fields, const char *name, struct str_list *out,
                struct error *err)
{
    struct str *values = NULL;
    size_t count = 0;
    for (struct str value = {0}; take_field(&fields, name, &value);) {
        struct str *decoded = ARENA_PUSH(arena, values, count, err);
        if (!decoded || !url_decode(arena, value, URL_FIELD, decoded, err))
            return false;
    }
    *out = (struct str_list){values, count};
    return true;
}

bool url_is_local(struct str target)
{
    /* Browsers read a backslash as a slash and drop tabs, so only plain characters pass. */
    return str_is_name(target, "/?=&%._-", 1024) && target.ptr[0] == '/' &&
           !str_starts(target, STR("//"));
}

struct str url_origin(struct str url)
{
    int slashes = 0;
    for (size_t at = 0; at < url.len; at++)
        if (url.ptr[at] == '/' && ++slashes == 3)
            return str_slice(url, 0, at);
    return url;
}
