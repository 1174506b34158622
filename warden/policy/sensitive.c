#include "warden/policy/sensitive.h"

#include "warden/policy/rules.h"
#include "warden/policy/types/type.h"

#include <ctype.h>
#include <string.h>

#define LIST_BYTES (16 * MIB)

static void add_value(struct buf *list, struct str text)
{
    if (text.len == 0)
        return;
    if (list->len == 0)
        json_open(list, NULL, '[');
    json_put_string(list, NULL, text);
}

/* A command is shown word by word too, and without its quotes. */
static void add_words(struct buf *list, struct str command)
{
    size_t start = 0;
    for (size_t i = 0; i <= command.len; i++) {
        if (i < command.len && !strchr(" \t\n'\"\\;&|<>", command.ptr[i]))
            continue;
        add_value(list, str_slice(command, start, i));
        start = i + 1;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() caps the depth
static void add_all(struct buf *list, const struct json *json, bool is_command)
{
    if (json->type == JSON_BOOL) { /* both, or a mask on one would tell */
        add_value(list, STR("true"));
        add_value(list, STR("false"));
    }
    if (json->type == JSON_STRING || json->type == JSON_NUMBER)
        add_value(list, json->text);
    if (json->type == JSON_STRING && is_command)
        add_words(list, json->text);
    JSON_EACH (item, json)
        add_all(list, item, is_command);
}

/* What does not fit the declaration may be a sensitive value that is misplaced or misspelt. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool add_declared(struct arena *scratch, struct buf *list, const struct parameter *declared,
                         const struct json *json, struct error *err)
{
    if (declared && !declared->holds_sensitive)
        return true;
    const bool is_container = declared && (declared->items || declared->type == &type_object);
    const struct json *inner = json;
    if (is_container && json->type == JSON_STRING &&
        !request_unwrap(scratch, json->text, &inner, err)) {
        if (err->kind != ERR_INVALID)
            return false;
        inner = json;
    }
    if (!is_container || declared->sensitive ||
        inner->type != (declared->items ? JSON_ARRAY : JSON_OBJECT)) {
        add_all(list, inner, declared && declared->type == &type_command);
        return true;
    }
    JSON_EACH (item, inner)
        if (!add_declared(scratch, list, declared->items ?: parameter_field(declared, item->key),
                          item, err))
            return false;
    return true;
}

static bool is_in_name(struct str body, size_t at)
{
    return at < body.len && (isalnum((unsigned char)body.ptr[at]) || body.ptr[at] == '_');
}

/* Where the first name of a sensitive parameter ends, if that is before `end`. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static size_t find_name(struct str body, const struct parameter *declared, size_t end)
{
    if (!declared || !declared->holds_sensitive)
        return end;
    const size_t len = declared->name.len;
    for (size_t at = 0; declared->sensitive && at + len < end; at++)
        if (str_is_caseless((struct str){body.ptr + at, len}, declared->name.ptr) &&
            !(at && is_in_name(body, at - 1)) && !is_in_name(body, at + len))
            return at + len;
    for (size_t i = 0; i < declared->field_names.count; i++)
        end = find_name(body, &declared->fields[i], end);
    return find_name(body, declared->items, end);
}

/* `tool` is NULL for any. */
static void add_tail(struct buf *list, const struct rules *rules, const struct tool *tool,
                     struct str body)
{
    body = str_slice(body, 0, REQUEST_MAX_BYTES);
    size_t start = body.len;
    for (size_t i = 0; i < rules_tool_count(rules); i++)
        if (!tool || tool == rules_tool_at(rules, i))
            start = find_name(body, &rules_tool_at(rules, i)->parameters, start);
    add_value(list, str_skip(body, start));
}

static bool finish(struct arena *arena, struct buf *list, struct str *out, struct error *err)
{
    if (list->len == 0 && list->state == BUF_OK)
        return true;
    json_close(list, ']');
    return arena_copy_buf(arena, list, out, err);
}

bool sensitive_find(struct arena *arena, const struct rules *rules, struct str body,
                    const struct request *request, const struct action *action, struct str *out,
                    struct error *err)
{
    *out = (struct str){0};
    const struct tool *tool = rules_tool(rules, request->tool_name);
    if (tool && !tool->parameters.holds_sensitive)
        return true;

    CLEANUP(arena_release) struct arena scratch = arena_with_limit(2 * REQUEST_ARENA_BYTES);
    CLEANUP(buf_release) struct buf list = buf_with_limit(LIST_BYTES);
    const struct json *judged = NULL; /* repaired, normalised and with defaults */
    if (tool && request->parameters &&
        !add_declared(&scratch, &list, &tool->parameters, request->parameters, err))
        return false;
    if (tool && action->parameters.len &&
        !(json_parse(&scratch, action->parameters, JSON_MESSAGE_DEPTH, &judged, err) &&
          add_declared(&scratch, &list, &tool->parameters, judged, err)))
        return false;
    if (!judged && list.len == 0)
        add_tail(&list, rules, tool, body);
    return finish(arena, &list, out, err);
}

bool sensitive_find_in_bytes(struct arena *arena, const struct rules *rules, struct str body,
                             struct str *out, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    struct request request;
    return (request_parse(&scratch, body, &request, err) || err->kind == ERR_INVALID) &&
           sensitive_find(arena, rules, body, &request, &(struct action){0}, out, err);
}
