#include "warden/policy/sources/origin.h"

#include "common/text.h"
#include "warden/policy/scope.h"
#include "warden/policy/sources/from.h"
#include "warden/policy/types/type.h"

#include <string.h>

enum { VALUE_SHOWN_BYTES = 300 };

struct choice {
    struct arena *arena;
    const struct scope *scope;
    struct str *sensitive; /* the parameters that are, or have a part that is */
    size_t sensitive_count;
    struct origin_value *found;
    size_t count;
};

/* A value is cut for showing, and a part of a sensitive one would not be masked. */
static bool add(struct choice *choice, struct origin_value value, struct error *err)
{
    for (size_t i = 0; i < choice->count; i++)
        if (str_equal(choice->found[i].value.text, value.value.text))
            return true;
    if (choice->count == SIGHTINGS_MAX ||
        str_list_has((struct str_list){choice->sensitive, choice->sensitive_count},
                     value.value.parameter))
        return true;
    struct origin_value *added = ARENA_PUSH(choice->arena, choice->found, choice->count, err);
    if (added)
        *added = value;
    return added != NULL;
}

static bool add_value(struct choice *choice, const struct value *value, struct error *err)
{
    struct origin_value added = {0};
    return choice->count == SIGHTINGS_MAX ||
           (sought_from_value(choice->arena, choice->scope, value, &added.value, err) &&
            add(choice, added, err));
}

static bool add_addresses(struct choice *choice, const struct value *value, struct error *err)
{
    const struct str text = value->text;
    struct origin_value added = {0};
    if (!sought_from_value(choice->arena, choice->scope, value, &added.value, err))
        return false;
    added.value.kind = SOUGHT_ADDRESS;
    for (size_t from = 0, to = 0; from < text.len; from = ++to) {
        while (to < text.len && !strchr(" \t\r\n\"'`<>()[],;:|", text.ptr[to]))
            to++;
        struct str word = str_slice(text, from, to), user, domain;
        while (word.len && strchr(".!?", word.ptr[word.len - 1]))
            word.len--;
        added.value.text = word;
        if (str_cut(word, '@', &user, &domain) && user.len && str_has(domain, '.') &&
            !str_has(word, '/') && !add(choice, added, err))
            return false;
    }
    return true;
}

static bool add_links(struct choice *choice, const struct value *text, struct error *err)
{
    struct value *links = NULL;
    if (!links_of(choice->arena, text, SIGHTINGS_MAX, &links, err))
        return false;
    for (size_t i = 0; i < links->count; i++)
        if (!add_value(choice, &links->items[i], err))
            return false;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the declaration bounds it
static bool look(struct choice *choice, const struct value *value, bool in_text, struct error *err)
{
    const struct type *type = value->declared->type;
    if (!value->present || choice->count == SIGHTINGS_MAX)
        return true;
    for (size_t i = 0; value_has_items(value) && i < value->count; i++)
        if (!look(choice, &value->items[i], in_text, err))
            return false;
    if (in_text)
        return (type != &type_string && type != &type_command) ||
               (add_links(choice, value, err) && add_addresses(choice, value, err));
    return (type != &type_url && type != &type_email && type != &type_command) ||
           add_value(choice, value, err);
}

bool origin_choose_values(struct arena *arena, const struct scope *scope,
                          const struct value *parameters, const struct sources_search *search,
                          struct decision *decision, struct error *err)
{
    struct choice choice = {.arena = arena, .scope = scope};
    for (size_t i = 0; i < parameters->count; i++) {
        if (!parameters->items[i].declared->holds_sensitive)
            continue;
        if (!ARENA_PUSH(arena, choice.sensitive, choice.sensitive_count, err))
            return false;
        choice.sensitive[choice.sensitive_count - 1] = value_key(&parameters->items[i]);
    }
    for (size_t i = 0; search && i < search->asked_count; i++)
        if (!add(&choice, (struct origin_value){search->asked[i].value, true}, err))
            return false;
    /* Whole values come first, so that a long text cannot crowd them out. */
    if (!look(&choice, parameters, false, err) || !look(&choice, parameters, true, err))
        return false;
    decision->origin_values = choice.found;
    decision->origin_value_count = choice.count;
    return true;
}

static void put_sighting(struct buf *out, const struct sighting *seen)
{
    json_open(out, NULL, '{');
    json_put_string(out, "parameter", seen->value.parameter);
    json_put_string(out, "value", text_prefix(str_trim(seen->value.text), VALUE_SHOWN_BYTES));
    json_put_optional(out, "source", seen->source);
    json_put_optional(out, "field", seen->field);
    if (seen->earlier) {
        json_put_string(out, "id", seen->earlier->id);
        json_put_string(out, "request_id", seen->earlier->request_id);
        json_put_string(out, "tool_name", seen->earlier->tool_name);
        json_put_text(out, "seen_at", clock_format(seen->earlier->at).text);
    }
    json_close(out, '}');
}

static void put_list(struct buf *out, const char *key, const struct buf *items)
{
    out->state = items->state == BUF_OK ? out->state : items->state;
    if (items->len == 0)
        return;
    json_open(out, key, '[');
    buf_add(out, (struct str){items->ptr, items->len});
    json_close(out, ']');
}

bool origin_write(struct arena *arena, const struct rules *rules, const struct state_owner *owner,
                  struct str task, struct history history, const struct decision *decision,
                  struct str *out, struct error *err)
{
    const struct scope scope = {.agent = owner->agent, .session = owner->session};
    CLEANUP(sources_search_end)
    struct sources_search search = {arena, rules, &scope, task, .history = history};
    CLEANUP(buf_release) struct buf untrusted = buf_with_limit(MIB);
    CLEANUP(buf_release) struct buf others = buf_with_limit(MIB);
    for (size_t i = 0; i < decision->origin_value_count; i++) {
        const struct origin_value *value = &decision->origin_values[i];
        struct sighting seen;
        if (!sources_first_seen(&search, &value->value, &seen, err)) {
            if (err->kind != ERR_INVALID)
                return false;
            break; /* there is too much to search, and people are asked all the same */
        }
        if (seen.source.len || value->was_asked)
            put_sighting(str_is(seen.source, MARK_UNTRUSTED) ? &untrusted : &others, &seen);
    }
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    json_open(&json, NULL, '{');
    json_put_optional(&json, "task", task); /* first: erase_events() looks for it there */
    put_list(&json, "origin", &untrusted);
    put_list(&json, "sources", &others);
    json_close(&json, '}');
    *out = STR("");
    return (json.len == 2 && json.state == BUF_OK) || arena_copy_buf(arena, &json, out, err);
}

bool origin_parse(struct arena *arena, struct str text, const struct json **out, struct error *err)
{
    *out = NULL;
    return text.len == 0 ||
           ((!str_starts(text, STR("[")) ||
             arena_printf(arena, &text, err, "{\"origin\":%.*s}", STR_ARG(text))) &&
            json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err));
}

void origin_describe(struct buf *out, const struct json *item)
{
    const struct str source = json_get_string(item, "source");
    buf_printf(out, "\"%.*s\" has text that ", STR_ARG(json_get_string(item, "parameter")));
    if (!json_get(item, "id"))
        buf_add_text(out, source.len ? "is in the task" : "no source vouches for");
    else if (str_is(source, "approved"))
        buf_add_text(out, "a person approved for ");
    else if (json_get(item, "field"))
        buf_printf(out, "is in the trusted field \"%.*s\" of ",
                   STR_ARG(json_get_string(item, "field")));
    else
        buf_add_text(out, "first appeared in the untrusted output of ");
    if (json_get(item, "id"))
        buf_printf(out, "%.*s (request %.*s)", STR_ARG(json_get_string(item, "tool_name")),
                   STR_ARG(json_get_string(item, "id")));
    buf_add_text(out, ": ");
    buf_add(out, json_get_string(item, "value"));
}
