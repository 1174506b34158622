#include "common/json.h"
#include "common/json_plain.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

/* Not text_is_hidden(): that list may grow, and this one may not. */
static bool needs_escape(uint32_t c)
{
    return c < 0x20 || c == '"' || c == '\\' || (c >= 0x7F && c <= 0x9F) ||
           (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

static void add_escape(struct buf *out, uint32_t c)
{
    static const char meanings[] = "\"\\\n\r\t";
    static const char letters[] = "\"\\nrt";
    const char *meaning = c && c < 0x80 ? strchr(meanings, (int)c) : NULL;
    if (meaning)
        buf_add(out, (struct str){(char[]){'\\', letters[meaning - meanings]}, 2});
    else
        buf_printf(out, "\\u%04x", c);
}

static void add_escaped(struct buf *out, struct str s)
{
    size_t at = json_plain_run(s);
    buf_add_byte(out, '"');
    size_t written = 0;
    while (at < s.len) {
        uint32_t c = (unsigned char)s.ptr[at];
        const size_t len = c < 0x80 ? 1 : text_decode(str_skip(s, at), &c);
        const size_t next = at + (len ? len : 1);
        if (len == 0 || needs_escape(c)) {
            buf_add(out, str_slice(s, written, at));
            add_escape(out, len ? c : 0xFFFD);
            written = next;
        }
        at = next + json_plain_run((struct str){s.ptr + next, s.len - next});
    }
    buf_add(out, str_skip(s, written));
    buf_add_byte(out, '"');
}

static bool is_plain(struct str s)
{
    return json_plain_run(s) == s.len;
}

/* Adds a comma if one is due, and then `len` bytes to fill in. NULL if the buffer has failed. */
static char *extend(struct buf *out, size_t len)
{
    const int last = out->len ? out->ptr[out->len - 1] : '\n';
    const bool comma = last != '{' && last != '[' && last != ':' && last != '\n';
    char *room = buf_extend(out, comma + len);
    if (room && comma)
        *room++ = ',';
    return room;
}

static char *fill_quoted(char *room, struct str plain)
{
    room[0] = room[plain.len + 1] = '"';
    if (plain.len)
        memcpy(room + 1, plain.ptr, plain.len);
    return room + plain.len + 2;
}

/* Adds the key, unless its `ptr` is NULL, and returns room for a value of `len` bytes, or NULL.
 * Growing the buffer costs more than filling it, so all of a member is reserved at once. */
static char *begin_value(struct buf *out, struct str key, size_t len)
{
    if (!key.ptr)
        return extend(out, len);
    char *room = NULL;
    if (is_plain(key)) {
        room = extend(out, key.len + 3 + len);
        room = room ? fill_quoted(room, key) : NULL;
    } else if (extend(out, 0)) {
        add_escaped(out, key);
        room = buf_extend(out, 1 + len);
    }
    if (room)
        *room++ = ':';
    return room;
}

void json_put_key(struct buf *out, struct str key)
{
    begin_value(out, key.ptr ? key : STR(""), 0);
}

void json_open(struct buf *out, const char *key, char bracket)
{
    char *room = begin_value(out, str_from(key), 1);
    if (room)
        *room = bracket;
}

void json_close(struct buf *out, char bracket)
{
    buf_add_byte(out, bracket);
}

void json_put_string(struct buf *out, const char *key, struct str value)
{
    const bool plain = is_plain(value);
    char *room = begin_value(out, str_from(key), plain ? value.len + 2 : 0);
    if (room && plain)
        fill_quoted(room, value);
    else if (room)
        add_escaped(out, value);
}

void json_put_text(struct buf *out, const char *key, const char *value)
{
    json_put_string(out, key, str_from(value));
}

void json_put_optional(struct buf *out, const char *key, struct str value)
{
    if (value.len)
        json_put_string(out, key, value);
}

void json_put_strings(struct buf *out, const char *key, struct str_list values)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < values.count; i++)
        json_put_string(out, NULL, values.items[i]);
    json_close(out, ']');
}

void json_put_raw(struct buf *out, const char *key, struct str json)
{
    char *room = begin_value(out, str_from(key), json.len);
    if (room && json.len)
        memcpy(room, json.ptr, json.len);
}

void json_put_int(struct buf *out, const char *key, int64_t value)
{
    char text[sizeof "-9223372036854775808"];
    size_t start = sizeof text;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        text[--start] = (char)('0' + (rest % 10));
    while (rest /= 10);
    if (value < 0)
        text[--start] = '-';
    json_put_raw(out, key, (struct str){text + start, sizeof text - start});
}

void json_put_bool(struct buf *out, const char *key, bool value)
{
    json_put_raw(out, key, value ? STR("true") : STR("false"));
}

void json_put_null(struct buf *out, const char *key)
{
    json_put_raw(out, key, STR("null"));
}

static int compare_members(const void *a, const void *b)
{
    return str_compare(((const struct json *)a)->key, ((const struct json *)b)->key);
}

static void put_tree(struct buf *out, const char *key, const struct json *value, bool sorted);

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, which json_parse() bounds
static void put_sorted_members(struct buf *out, const struct json *object)
{
    CLEANUP(freep) struct json *members = calloc(object->count + 1, sizeof *members);
    if (!members) {
        out->state = BUF_NO_MEMORY;
        return;
    }
    size_t count = 0;
    JSON_EACH (member, object) {
        REQUIRE(count < object->count);
        members[count++] = *member;
    }
    qsort(members, count, sizeof *members, compare_members);
    for (size_t i = 0; i < count; i++) {
        json_put_key(out, members[i].key);
        put_tree(out, NULL, &members[i], true);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, which json_parse() bounds
static void put_tree(struct buf *out, const char *key, const struct json *value, bool sorted)
{
    const enum json_type type = value ? value->type : JSON_NULL;
    switch (type) {
    case JSON_NULL:
        json_put_null(out, key);
        break;
    case JSON_BOOL:
        json_put_bool(out, key, value->truth);
        break;
    case JSON_NUMBER:
        json_put_raw(out, key, value->text);
        break;
    case JSON_STRING:
        json_put_string(out, key, value->text);
        break;
    case JSON_ARRAY:
        json_open(out, key, '[');
        JSON_EACH (item, value)
            put_tree(out, NULL, item, sorted);
        json_close(out, ']');
        break;
    case JSON_OBJECT:
        json_open(out, key, '{');
        if (sorted) {
            put_sorted_members(out, value);
        } else {
            JSON_EACH (member, value) {
                json_put_key(out, member->key);
                put_tree(out, NULL, member, false);
            }
        }
        json_close(out, '}');
        break;
    }
}

void json_put_value(struct buf *out, const char *key, const struct json *value)
{
    put_tree(out, key, value, false);
}

void json_put_sorted(struct buf *out, const char *key, const struct json *value)
{
    put_tree(out, key, value, true);
}
