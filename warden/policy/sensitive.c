#include "warden/policy/sensitive.h"

#include "common/clock.h"
#include "warden/policy/rules.h"
#include "warden/policy/set/pair.h"
#include "warden/policy/types/type.h"

#include <ctype.h>
#include <string.h>

#define LIST_BYTES (16 * MIB)
#define TOOL_KEYS "tool_name name"
#define PARAMETER_KEYS "parameters arguments input"
#define CLAIM_KEYS "justification source_log_line"
#define OTHER_KEYS "request_id session_id issued_at cancel"
enum { NAME_BYTES = 32 };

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

/* A misspelt name tells what went wrong. Any other key may be a value that has slipped. */
static void add_key(struct buf *list, struct str key)
{
    bool is_name = str_is_name(key, "_.-", NAME_BYTES);
    for (size_t i = 0; is_name && i < key.len; i++)
        is_name = !isdigit((unsigned char)key.ptr[i]);
    if (!is_name)
        add_value(list, key);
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
    JSON_EACH (item, json) {
        if (json->type == JSON_OBJECT)
            add_key(list, item->key);
        add_all(list, item, is_command);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): json_parse() caps the depth
static void add_every_key(struct buf *list, const struct json *json)
{
    JSON_EACH (item, json) {
        add_value(list, item->key);
        add_every_key(list, item);
    }
}

struct finder {
    const struct rules *rules;
    const struct tool *tool; /* NULL if the request names none that exists */
    bool is_valid;           /* its parameters fit the declaration */
    struct arena scratch;
    struct buf list;
};

static void finder_release(struct finder *f)
{
    arena_release(&f->scratch);
    buf_release(&f->list);
}

/* What does not fit the declaration may be a sensitive value that is misplaced or misspelt. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool add_declared(struct finder *f, const struct parameter *declared,
                         const struct json *json, struct error *err)
{
    if (declared && !declared->holds_sensitive && f->is_valid)
        return true;
    const bool is_container = declared && (declared->items || declared->type == &type_object);
    if (declared && !is_container && !declared->holds_sensitive && !json->first)
        return true;
    const struct json *inner = json;
    if (is_container && json->type == JSON_STRING &&
        !request_unwrap(&f->scratch, json->text, &inner, err)) {
        if (err->kind != ERR_INVALID)
            return false;
        inner = json;
    }
    if (!is_container || declared->sensitive ||
        inner->type != (declared->items ? JSON_ARRAY : JSON_OBJECT)) {
        if (declared && declared->holds_sensitive && declared->holds_map)
            add_every_key(&f->list, inner);
        add_all(&f->list, inner, declared && declared->type == &type_command);
        return true;
    }
    size_t index = 0;
    JSON_EACH (item, inner) {
        const struct parameter *part = declared->items ? parameter_item(declared, index++)
                                                       : parameter_field(declared, item->key);
        if (!part)
            add_key(&f->list, item->key);
        if (!add_declared(f, part, item, err))
            return false;
    }
    return true;
}

static bool add_parameters(struct finder *f, const struct json *parameters, struct error *err)
{
    return add_declared(f, f->tool ? &f->tool->parameters : NULL, parameters, err);
}

/* Whether it is one of a request's own members, other than its parameters, and of the right form.
 */
static bool is_sound(const struct json *member, const struct json *tool_name)
{
    int64_t time = 0;
    struct error ignored;
    if (member->type != JSON_STRING)
        return member->type == JSON_BOOL && str_is(member->key, "cancel");
    if (member == tool_name || str_is(member->key, "request_id"))
        return request_is_id(member->text);
    if (str_is(member->key, "session_id"))
        return request_is_session(member->text);
    if (str_is(member->key, "issued_at"))
        return clock_parse(member->text, &time, &ignored);
    return str_is_among(member->key, CLAIM_KEYS);
}

static bool add_members(struct finder *f, const struct json *root, struct error *err)
{
    const struct json *name = json_get(root, "tool_name") ?: json_get(root, "name");
    f->tool = json_is(name, JSON_STRING) ? rules_tool(f->rules, name->text) : NULL;
    JSON_EACH (member, root) {
        if (str_is_among(member->key, PARAMETER_KEYS)) {
            if (!add_parameters(f, member, err))
                return false;
        } else if (!is_sound(member, name)) {
            add_key(&f->list, member->key);
            add_all(&f->list, member, false);
        }
    }
    return true;
}

/* Broken JSON can be matched only as far as it has nothing but a request's keys and a tool's name.
 */
static void add_unparsed(struct finder *f, struct str body)
{
    while (body.len) {
        size_t len = 0;
        while (len < body.len && !str_has(STR("{}[]:,\"' \t\r\n"), body.ptr[len]))
            len++;
        const struct str word = str_slice(body, 0, len);
        if (len && !rules_tool(f->rules, word) &&
            !str_is_among(word, TOOL_KEYS " " PARAMETER_KEYS " " CLAIM_KEYS " " OTHER_KEYS))
            break;
        body = str_skip(body, len ?: 1);
    }
    add_value(&f->list, body);
}

static bool add_body(struct finder *f, struct str body, struct error *err)
{
    const struct json *root = NULL;
    body = str_slice(body, 0, REQUEST_MAX_BYTES);
    if (!json_parse(&f->scratch, body, JSON_REQUEST_DEPTH, &root, err)) {
        add_unparsed(f, body);
        return err->kind == ERR_INVALID;
    }
    if (root->type == JSON_OBJECT)
        return add_members(f, root, err);
    add_all(&f->list, root, false);
    return true;
}

static bool any_tool_holds_sensitive(const struct rules *rules)
{
    for (size_t i = 0; i < rules_tool_count(rules); i++)
        if (rules_tool_at(rules, i)->parameters.holds_sensitive)
            return true;
    return false;
}

static bool finish(struct arena *arena, struct buf *list, struct str *out, struct error *err)
{
    if (list->len == 0 && list->state == BUF_OK)
        return true;
    json_close(list, ']');
    return arena_copy_buf(arena, list, out, err);
}

static bool add_by(struct finder *f, const struct rules *rules, struct str body,
                   const struct request *request, const struct action *action, struct error *err)
{
    f->rules = rules;
    f->tool = rules_tool(rules, request->tool_name);
    f->is_valid = f->tool && action->parameters.len;
    if (f->is_valid ? !f->tool->parameters.holds_sensitive : !any_tool_holds_sensitive(rules))
        return true;

    const struct json *judged = NULL; /* repaired, normalised and with defaults */
    if (f->is_valid &&
        !(json_parse(&f->scratch, action->parameters, JSON_MESSAGE_DEPTH, &judged, err) &&
          add_parameters(f, judged, err)))
        return false;
    return body.len ? add_body(f, body, err)
                    : !request->parameters || add_parameters(f, request->parameters, err);
}

bool sensitive_find(struct arena *arena, const struct rules *rules, struct str body,
                    const struct request *request, const struct action *action, struct str *out,
                    struct error *err)
{
    *out = (struct str){0};
    const struct rules *changed = pair_changed(rules);
    CLEANUP(finder_release)
    struct finder f = {.scratch = arena_with_limit((changed ? 4 : 2) * REQUEST_ARENA_BYTES),
                       .list = buf_with_limit(changed ? 2 * LIST_BYTES : LIST_BYTES)};
    return add_by(&f, rules, body, request, action, err) &&
           (!changed || add_by(&f, changed, body, request, action, err)) &&
           finish(arena, &f.list, out, err);
}

bool sensitive_find_in_bytes(struct arena *arena, const struct rules *rules, struct str body,
                             struct str *out, struct error *err)
{
    return sensitive_find(arena, rules, body, &(struct request){0}, &(struct action){0}, out, err);
}
