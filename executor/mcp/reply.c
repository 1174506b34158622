#include "executor/mcp/reply.h"

/* The zeroed str for a block that is malformed. */
static struct str text_of(const struct json *block)
{
    const struct str type = json_get_string(block, "type");
    if (str_is(type, "text"))
        return json_get_string(block, "text");
    if (str_is(type, "resource_link"))
        return json_get_string(block, "uri");
    /* Bytes that are not text cannot be filtered. */
    if (str_is_among(type, "image audio") && json_get_string(block, "data").ptr)
        return str_is(type, "image") ? STR("[an image was left out]") : STR("[audio was left out]");
    const struct json *resource = str_is(type, "resource") ? json_get(block, "resource") : NULL;
    return json_get_string(resource, "blob").ptr ? STR("[a binary resource was left out]")
                                                 : json_get_string(resource, "text");
}

static bool is_sound(const struct json *result)
{
    const struct json *content = json_get(result, "content"), *flag = json_get(result, "isError");
    JSON_EACH (block, content)
        if (!text_of(block).ptr)
            return false;
    return (content ? content->type == JSON_ARRAY
                    : json_get(result, "structuredContent") != NULL) &&
           (!flag || flag->type == JSON_BOOL || flag->type == JSON_NULL);
}

static void put_filtered_key(struct buf *out, struct filter *filter, struct str key)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(out->limit);
    filter_text(filter, key, &text);
    json_put_key(out, (struct str){text.ptr, text.len});
    if (text.state != BUF_OK)
        out->state = text.state;
}

/* String by string, since an escape would hide a secret from the filter. */
// NOLINTNEXTLINE(misc-no-recursion): json_parse() has capped the depth
static void put_filtered(struct buf *out, struct filter *filter, const struct json *value)
{
    const bool is_object = value->type == JSON_OBJECT;
    if (value->type == JSON_STRING) {
        filter_put_string(filter, out, NULL, value->text);
    } else if (!value->first) {
        json_put_value(out, NULL, value);
    } else {
        json_open(out, NULL, is_object ? '{' : '[');
        for (const struct json *item = value->first; item && out->state == BUF_OK;
             item = item->next) {
            if (is_object)
                put_filtered_key(out, filter, item->key);
            put_filtered(out, filter, item);
        }
        json_close(out, is_object ? '}' : ']');
    }
}

static bool capture_structured(const struct json *value, struct report *report, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    struct str text;
    put_filtered(&json, report->filter, value);
    if (!buf_finish(&json, &text, err))
        return fail(err, err->kind, "sent a result that has no text, and over 1 MiB of data");
    capture_add(&report->streams[0], text);
    return true;
}

bool reply_capture(const struct exchange *call, struct report *report, struct error *err)
{
    struct capture *out = &report->streams[0];
    if (call->error) {
        capture_add(out, json_get_string(call->error, "message"));
        report->failure = STR("The MCP server turned the call down; its words are in stdout.");
        return true;
    }
    if (!is_sound(call->result))
        return fail(err, ERR_INVALID, "sent a malformed result");
    const struct json *content = json_get(call->result, "content");
    const struct json *structured = json_get(call->result, "structuredContent");
    if (!json_first(content) && structured && !capture_structured(structured, report, err))
        return false;
    JSON_EACH (block, content) {
        capture_add(out, text_of(block));
        capture_add(out, str_from(block->next ? "\n" : ""));
    }
    if (json_get_bool(call->result, "isError"))
        report->failure = STR("The tool reported an error; its words are in stdout.");
    return true;
}

void reply_put_tools(struct buf *out, struct filter *filter, struct client_tools tools)
{
    json_open(out, "tools", '[');
    for (size_t i = 0; i < tools.count; i++) {
        json_open(out, NULL, '{');
        json_put_text(out, "pin", tools.items[i].pin.text);
        json_put_key(out, STR("definition"));
        put_filtered(out, filter, tools.items[i].definition);
        json_close(out, '}');
    }
    json_close(out, ']');
}
