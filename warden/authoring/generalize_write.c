/* A generalization as the conditions of a rule. */
#include "warden/authoring/generalize_internal.h"

#include "warden/authoring/yaml_write.h"
#include "warden/policy/types/type.h"

#include <inttypes.h>

enum { WRAP_INDENT = 10 };

static bool has_open_part(const struct constraint *constraint)
{
    for (size_t i = 0; i < constraint->size; i++)
        if (constraint[i].form == BOUND_OPEN)
            return true;
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static bool says_something(const struct constraint *constraint)
{
    if (constraint->form != BOUND_OBJECT || constraint->seen != SEEN_PRESENT)
        return constraint->seen != SEEN_NEVER;
    BOUND_EACH_INNER (inner, constraint)
        if (says_something(inner))
            return true;
    return parameter_may_be_absent(constraint->declared);
}

bool generalization_names(struct arena *arena, const struct generalization *generalization,
                          enum generalization_parameters which, struct str_list *out,
                          struct error *err)
{
    const struct constraint *root = generalization->constraints;
    struct str *names = ARENA_NEW(arena, struct str, generalization->count, err);
    if (!names)
        return false;
    *out = (struct str_list){names, 0};
    BOUND_EACH_INNER (constraint, root)
        if (which == GENERALIZATION_BOUND
                ? says_something(constraint)
                : constraint->seen != SEEN_ABSENT && has_open_part(constraint))
            names[out->count++] = constraint->declared->name;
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

static void add_entry(struct buf *out, const struct constraint_entry *entry)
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

static void add_entries(struct buf *out, const struct constraint *constraint)
{
    static const char *const keys[] = {[BOUND_VALUES] = "is",
                                       [BOUND_FOLDERS] = "under",
                                       [BOUND_SITE] = "path_under",
                                       [BOUND_DOMAINS] = "domain"};
    if (constraint->form == BOUND_SITE) {
        const struct url *url = constraint->entries[0].value->url;
        buf_add_text(out, "scheme: ");
        yaml_add_text(out, url->scheme);
        buf_add_text(out, ", host: ");
        yaml_add_text(out, url->host);
        if (url->port > 0)
            buf_printf(out, ", port: %" PRId64, url->port);
        yaml_separate(out);
    }
    buf_printf(out, "%s: [", keys[constraint->form]);
    for (size_t i = 0; i < constraint->entry_count; i++) {
        yaml_separate_wrapping(out, WRAP_INDENT);
        add_entry(out, &constraint->entries[i]);
    }
    buf_add_byte(out, ']');
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
static void add_condition(struct buf *out, const struct constraint *constraint)
{
    buf_add_byte(out, '{');
    const size_t start = out->len;
    if (constraint->seen == SEEN_ABSENT)
        buf_add_text(out, "present: false");
    else if (constraint->entries)
        add_entries(out, constraint);
    else if (constraint->form == BOUND_RANGE)
        buf_printf(out, "min: %.*s, max: %.*s", STR_ARG(constraint->least->text),
                   STR_ARG(constraint->most->text));
    else if (constraint->form == BOUND_LIST)
        buf_printf(out, "count: {min: %zu, max: %zu}", constraint->least->count,
                   constraint->most->count);

    BOUND_EACH_INNER (inner, constraint) {
        if (!says_something(inner))
            continue;
        yaml_separate_wrapping(out, WRAP_INDENT);
        yaml_add_text(out, constraint->form == BOUND_LIST ? STR("every") : inner->declared->name);
        buf_add_text(out, ": ");
        add_condition(out, inner);
    }
    buf_add_text(out, out->len == start ? "present: true}" : "}");
}

static const struct constraint *find_bound(const struct generalization *generalization,
                                           struct str name)
{
    const struct constraint *root = generalization->constraints, *found = NULL;
    BOUND_EACH_INNER (constraint, root)
        if (str_equal(constraint->declared->name, name))
            found = constraint;
    REQUIRE(found);
    return found;
}

void generalization_write(struct buf *out, const struct generalization *generalization,
                          struct str name)
{
    add_condition(out, find_bound(generalization, name));
}
