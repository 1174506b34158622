/* A hull as the conditions of a rule. */
#include "warden/history/hull_parts.h"

#include "warden/history/yaml.h"
#include "warden/policy/types/type.h"

#include <inttypes.h>

enum { WRAP_INDENT = 10 };

static bool has_open_part(const struct bound *bound)
{
    for (size_t i = 0; i < bound->size; i++)
        if (bound[i].form == BOUND_OPEN)
            return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool says_something(const struct bound *bound)
{
    if (bound->form != BOUND_OBJECT || bound->seen != SEEN_PRESENT)
        return bound->seen != SEEN_NEVER;
    BOUND_EACH_INNER (inner, bound)
        if (says_something(inner))
            return true;
    return parameter_may_be_absent(bound->declared);
}

bool hull_names(struct arena *arena, const struct hull *hull, enum hull_parameters which,
                struct str_list *out, struct error *err)
{
    const struct bound *root = hull->bounds;
    struct str *names = ARENA_NEW(arena, struct str, hull->count, err);
    if (!names)
        return false;
    *out = (struct str_list){names, 0};
    BOUND_EACH_INNER (bound, root)
        if (which == HULL_BOUND ? says_something(bound)
                                : bound->seen != SEEN_ABSENT && has_open_part(bound))
            names[out->count++] = bound->declared->name;
    return true;
}

static void add_words(struct buf *out, const struct json *words)
{
    buf_add_byte(out, '[');
    JSON_EACH (word, words) {
        yaml_separate(out);
        yaml_add_text(out, word->text);
    }
    buf_add_byte(out, ']');
}

static void add_entry(struct buf *out, const struct bound_entry *entry)
{
    const struct value *value = entry->value;
    if (entry->has_session) {
        CLEANUP(buf_release) struct buf folder = buf_with_limit(MIB);
        buf_printf(&folder, "%.*s${session}%.*s", STR_ARG(entry->text), STR_ARG(entry->rest));
        yaml_add_text(out, (struct str){folder.ptr, folder.len});
    } else if (value->declared->type->put == type_put_bare) {
        buf_add(out, value->text);
    } else if (value->declared->type == &type_command && value->command_json->type == JSON_ARRAY) {
        add_words(out, value->command_json);
    } else {
        yaml_add_text(out, entry->text);
    }
}

static void add_entries(struct buf *out, const struct bound *bound)
{
    static const char *const keys[] = {[BOUND_VALUES] = "is",
                                       [BOUND_FOLDERS] = "under",
                                       [BOUND_SITE] = "path_under",
                                       [BOUND_DOMAINS] = "domain"};
    if (bound->form == BOUND_SITE) {
        const struct url *url = bound->entries[0].value->url;
        buf_add_text(out, "scheme: ");
        yaml_add_text(out, url->scheme);
        buf_add_text(out, ", host: ");
        yaml_add_text(out, url->host);
        if (url->port > 0)
            buf_printf(out, ", port: %" PRId64, url->port);
        yaml_separate(out);
    }
    buf_printf(out, "%s: [", keys[bound->form]);
    for (size_t i = 0; i < bound->entry_count; i++) {
        yaml_separate_wrapping(out, WRAP_INDENT);
        add_entry(out, &bound->entries[i]);
    }
    buf_add_byte(out, ']');
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static void add_condition(struct buf *out, const struct bound *bound)
{
    buf_add_byte(out, '{');
    const size_t start = out->len;
    if (bound->seen == SEEN_ABSENT)
        buf_add_text(out, "present: false");
    else if (bound->entries)
        add_entries(out, bound);
    else if (bound->form == BOUND_RANGE)
        buf_printf(out, "min: %.*s, max: %.*s", STR_ARG(bound->least->text),
                   STR_ARG(bound->most->text));
    else if (bound->form == BOUND_LIST)
        buf_printf(out, "count: {min: %zu, max: %zu}", bound->least->count, bound->most->count);

    BOUND_EACH_INNER (inner, bound) {
        if (!says_something(inner))
            continue;
        yaml_separate_wrapping(out, WRAP_INDENT);
        yaml_add_text(out, bound->form == BOUND_LIST ? STR("every") : inner->declared->name);
        buf_add_text(out, ": ");
        add_condition(out, inner);
    }
    buf_add_text(out, out->len == start ? "present: true}" : "}");
}

static const struct bound *find_bound(const struct hull *hull, struct str name)
{
    const struct bound *root = hull->bounds, *found = NULL;
    BOUND_EACH_INNER (bound, root)
        if (str_equal(bound->declared->name, name))
            found = bound;
    REQUIRE(found);
    return found;
}

void hull_write(struct buf *out, const struct hull *hull, struct str name)
{
    add_condition(out, find_bound(hull, name));
}
