#include "executor/filter/filter_json.h"

#define TEXT_BYTES (32 * MIB)
#define TREE_BYTES (256 * MIB)
/* A report, a result and an event are wrapped around it. */
enum { DEPTH = JSON_MESSAGE_DEPTH - 16 };

static unsigned put_key(struct filter *filter, struct buf *out, struct str key)
{
    const unsigned altered = filter_put_string(filter, out, NULL, key);
    buf_add_byte(out, ':');
    return altered;
}

/* One that is masked becomes a string. */
static unsigned put_number(struct filter *filter, struct buf *out, struct str number)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(TEXT_BYTES);
    const unsigned altered = filter_text(filter, number, &text);
    if (altered)
        json_put_string(out, NULL, (struct str){text.ptr, text.len});
    else
        json_put_raw(out, NULL, number);
    return altered;
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
unsigned filter_json_put(struct filter *filter, struct buf *out, const struct json *value)
{
    if (value->type == JSON_STRING)
        return filter_put_string(filter, out, NULL, value->text);
    if (value->type == JSON_NUMBER)
        return put_number(filter, out, value->text);
    if (!value->first) {
        json_put_value(out, NULL, value);
        return 0;
    }
    const bool is_object = value->type == JSON_OBJECT;
    unsigned altered = 0;
    json_open(out, NULL, is_object ? '{' : '[');
    for (const struct json *item = value->first; item && out->state == BUF_OK; item = item->next) {
        if (is_object)
            altered |= put_key(filter, out, item->key);
        altered |= filter_json_put(filter, out, item);
    }
    json_close(out, is_object ? '}' : ']');
    return altered;
}

/* Writes JSON text again with `gap` after each colon and comma, and no other space. */
static void add_spaced(struct buf *out, struct str json, const char *gap)
{
    bool in_string = false, is_escaped = false;
    size_t from = 0;
    for (size_t at = 0; at < json.len; at++) {
        const char byte = json.ptr[at];
        in_string ^= byte == '"' && !is_escaped;
        is_escaped = byte == '\\' && !is_escaped;
        if (in_string || (byte != ':' && byte != ',' && byte != ' '))
            continue;
        buf_add(out, str_slice(json, from, byte == ' ' ? at : at + 1));
        buf_add_text(out, byte == ' ' ? "" : gap);
        from = at + 1;
    }
    buf_add(out, str_skip(json, from));
}

/* Replaces `text`. Marking, unlike filtering, neither counts nor changes an earlier mask. */
static bool mask_as_written(struct filter *filter, const char *gap, struct buf *text,
                            unsigned *altered, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(TREE_BYTES);
    CLEANUP(buf_wipe) struct buf spaced = buf_with_limit(TEXT_BYTES);
    struct str json;
    struct marked marked;
    if (!buf_finish(text, &json, err))
        return false;
    add_spaced(&spaced, json, gap);
    if (!buf_finish(&spaced, &json, err) || !filter_mark(filter, &arena, json, &marked, err))
        return false;
    buf_clear(text);
    *altered |= marked_add(text, marked, MARKED_EXACT);
    return true;
}

bool filter_json(struct filter *filter, struct arena *arena, const struct json *value,
                 struct filtered_json *out, struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = buf_with_limit(TEXT_BYTES);
    out->altered = filter_json_put(filter, &text, value);
    /* An operator's pattern may be written for either of the usual layouts. */
    if (!mask_as_written(filter, " ", &text, &out->altered, err) ||
        !mask_as_written(filter, "", &text, &out->altered, err) ||
        !arena_copy_buf(arena, &text, &out->text, err))
        return false;
    CLEANUP(arena_release) struct arena tree = arena_with_limit(TREE_BYTES);
    out->is_json = json_parse(&tree, out->text, DEPTH, &value, &(struct error){0});
    return true;
}
