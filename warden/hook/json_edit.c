#include "warden/hook/json_edit.h"

#include <string.h>

#define SPACES STR(" \t\r\n")
#define BYTE_ORDER_MARK STR("\xEF\xBB\xBF")
enum { INDENT = 2 };

/* Of the string that `rest` starts with. */
static size_t string_length(struct str rest)
{
    size_t len = 1;
    while (len < rest.len && rest.ptr[len] != '"')
        len += rest.ptr[len] == '\\' ? 2 : 1;
    return len + 1;
}

/* 0 if `rest` starts with none, or with one that is not closed. */
static size_t comment_length(struct str rest)
{
    if (str_starts(rest, STR("//"))) {
        const size_t len = str_find(rest, STR("\n"));
        return len - str_ends(str_slice(rest, 0, len), STR("\r"));
    }
    if (!str_starts(rest, STR("/*")))
        return 0;
    const size_t len = 2 + str_find(str_skip(rest, 2), STR("*/")) + 2;
    return len <= rest.len ? len : 0;
}

static size_t skip_any(struct str text, size_t at, struct str bytes)
{
    while (at < text.len && str_has(bytes, text.ptr[at]))
        at++;
    return at;
}

/* The text is JSON, and a value starts at `at`. */
static size_t value_end(struct str text, size_t at)
{
    for (size_t depth = 0; at < text.len;) {
        const char c = text.ptr[at];
        if (depth == 0 && (str_has(STR(",:]}"), c) || str_has(SPACES, c)))
            break;
        depth += c == '{' || c == '[';
        depth -= c == '}' || c == ']';
        at += c == '"' ? string_length(str_skip(text, at)) : 1;
    }
    return at;
}

bool json_edit_open(struct arena *arena, struct str text, struct json_file *out,
                    struct json_place *root, struct error *err)
{
    *out = (struct json_file){.text = text};
    if (!arena_copy(arena, text, &out->bare, err))
        return false;
    char *bare = (char *)out->bare.ptr;
    if (str_starts(text, BYTE_ORDER_MARK))
        memset(bare, ' ', BYTE_ORDER_MARK.len);
    for (size_t at = 0; at < text.len;) {
        const struct str rest = str_skip(text, at);
        const size_t comment = comment_length(rest);
        memset(bare + at, ' ', comment);
        at += rest.ptr[0] == '"' ? string_length(rest) : comment ? comment : 1;
    }
    *root = (struct json_place){.from = skip_any(out->bare, 0, SPACES)};
    if (!json_parse(arena, out->bare, JSON_MESSAGE_DEPTH, &root->value, err))
        return false;
    root->to = value_end(out->bare, root->from);
    return true;
}

struct json_place json_edit_find(const struct json_file *file, struct json_place parent,
                                 const struct json *child)
{
    const struct str between = STR(" \t\r\n,:");
    struct json_place place = {.to = parent.from + 1, .depth = parent.depth + 1};
    JSON_EACH (each, parent.value) {
        if (parent.value->type == JSON_OBJECT)
            place.to = value_end(file->bare, skip_any(file->bare, place.to, between));
        place.from = skip_any(file->bare, place.to, between);
        place.to = value_end(file->bare, place.from);
        place.value = each;
        if (each == child)
            break;
    }
    REQUIRE(place.value == child);
    return place;
}

static void start_line(struct buf *out, const struct json_file *file, int depth)
{
    const bool has_crlf = str_find(file->text, STR("\r\n")) < file->text.len;
    buf_printf(out, "%s%*s", has_crlf ? "\r\n" : "\n", INDENT * depth, "");
}

static void add_lines(struct buf *out, const struct json_file *file, struct str lines, int depth)
{
    struct str line;
    while (str_cut(lines, '\n', &line, &lines)) {
        buf_add(out, line);
        start_line(out, file, depth);
    }
    buf_add(out, line);
}

bool json_edit_replace(struct arena *arena, const struct json_file *file, struct json_place place,
                       struct str lines, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(file->text.len + MIB);
    buf_add(&text, str_slice(file->text, 0, place.from));
    add_lines(&text, file, lines, place.depth);
    buf_add(&text, str_skip(file->text, place.to));
    return arena_copy_buf(arena, &text, out, err);
}

/* Where the text before `at` ends, without its last spaces. */
static size_t end_before(struct str text, size_t at)
{
    while (str_has(SPACES, text.ptr[at - 1]))
        at--;
    return at;
}

/* The comma follows the last value, and the new lines follow the comments after that. */
bool json_edit_append(struct arena *arena, const struct json_file *file, struct json_place parent,
                      struct str lines, struct str *out, struct error *err)
{
    const size_t bracket = parent.to - 1;
    const size_t comma = end_before(file->bare, bracket), end = end_before(file->text, bracket);
    CLEANUP(buf_release) struct buf text = buf_with_limit(file->text.len + MIB);
    buf_add(&text, str_slice(file->text, 0, comma));
    buf_add_text(&text, parent.value->count > 0 ? "," : "");
    buf_add(&text, str_slice(file->text, comma, end));
    start_line(&text, file, parent.depth + 1);
    add_lines(&text, file, lines, parent.depth + 1);
    if (!str_has(str_slice(file->text, end, bracket), '\n'))
        start_line(&text, file, parent.depth);
    buf_add(&text, str_skip(file->text, end));
    return arena_copy_buf(arena, &text, out, err);
}
