#include "common/urlencode.h"

static int hex_value(char c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    const int lower = c | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

int url_escaped_byte(struct str text)
{
    if (text.len < 3 || text.ptr[0] != '%')
        return -1;
    const int high = hex_value(text.ptr[1]), low = hex_value(text.ptr[2]);
    return high < 0 || low < 0 ? -1 : (16 * high) + low;
}

size_t url_decode_into(char *room, struct str text, enum url_part part)
{
    size_t len = 0;
    for (size_t at = 0; at < text.len; at++) {
        const int byte =
            text.ptr[at] == '+' && part == URL_FIELD ? ' ' : (unsigned char)text.ptr[at];
        const int escaped = byte == '%' ? url_escaped_byte(str_skip(text, at)) : -1;
        room[len++] = (char)(escaped < 0 ? byte : escaped);
        at += escaped < 0 ? 0 : 2;
    }
    return len;
}

bool url_decode(struct arena *arena, struct str text, enum url_part part, struct str *out,
                struct error *err)
{
    char *room = ARENA_NEW(arena, char, text.len + 1, err);
    if (room)
        *out = (struct str){room, url_decode_into(room, text, part)};
    return room;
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

bool url_is_https(struct str url)
{
    return str_is_caseless(str_slice(url, 0, 6), "https:");
}

struct str url_origin(struct str url)
{
    int slashes = 0;
    for (size_t at = 0; at < url.len; at++)
        if (url.ptr[at] == '/' && ++slashes == 3)
            return str_slice(url, 0, at);
    return url;
}
