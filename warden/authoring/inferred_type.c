/* Learning from values. */
#include "warden/authoring/inferred_type.h"

#include "warden/policy/command/command.h"
#include "warden/policy/request.h"
#include "warden/policy/syntax/email.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/syntax/url.h"

enum { FIELDS_MAX = 1000, DEPTH_MAX = 12 };

/* *out is NULL if it is not kept. */
static bool find_field(struct arena *arena, struct inferred_type *object, struct str name,
                       struct inferred_type **out, struct error *err)
{
    struct inferred_type **link = &object->fields;
    while (*link && !str_equal((*link)->name, name))
        link = &(*link)->next;
    if (!*link && name.len <= DECLARATION_NAME_MAX_BYTES && object->field_count < FIELDS_MAX) {
        if (!(*link = ARENA_NEW(arena, struct inferred_type, 1, err)))
            return false;
        (*link)->name = name;
        object->field_count++;
    }
    *out = *link;
    object->is_open |= !*out;
    return true;
}

static bool find_items(struct arena *arena, struct inferred_type *list, struct inferred_type **out,
                       struct error *err)
{
    if (!list->items && !(list->items = ARENA_NEW(arena, struct inferred_type, 1, err)))
        return false;
    *out = list->items;
    return true;
}

/* By the parsers that will judge it. Nearly any text parses as a command, so there the name tells.
 */
static unsigned readings_of(const struct inferred_type *inferred, const struct json *value)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    struct error ignored;
    const struct command *command = NULL;
    struct url url;
    struct str text;
    if (str_is_among(inferred->name, "command cmd") &&
        command_parse(&scratch, programs_none(), value, &command, &ignored))
        return READS_AS_COMMAND;
    if (value->type != JSON_STRING)
        return 0;
    if (url_parse(&scratch, value->text, &url, &ignored))
        return READS_AS_URL;
    if (path_fold(&scratch, STR(""), value->text, &text, &ignored))
        return READS_AS_PATH;
    return email_parse(&scratch, value->text, &text, &ignored) ? READS_AS_EMAIL : 0;
}

static bool learn(struct arena *arena, struct inferred_type *inferred, const struct json *value,
                  int depth, struct error *err);

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static bool learn_inside(struct arena *arena, struct inferred_type *inferred,
                         const struct json *value, int depth, struct error *err)
{
    inferred->objects += value->type == JSON_OBJECT;
    JSON_EACH (child, value) {
        struct inferred_type *inner = NULL;
        if (!(value->type == JSON_OBJECT ? find_field(arena, inferred, child->key, &inner, err)
                                         : find_items(arena, inferred, &inner, err)) ||
            (inner && !learn(arena, inner, child, depth + 1, err)))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static bool learn(struct arena *arena, struct inferred_type *inferred, const struct json *value,
                  int depth, struct error *err)
{
    inferred->given++;
    inferred->kinds |= depth > DEPTH_MAX ? TAKES_ALL : declaration_kind_of(value);
    if (value->type == JSON_NULL || depth > DEPTH_MAX)
        return true;

    unsigned readings = readings_of(inferred, value);
    const struct json *inner = value;
    struct error ignored;
    if (value->type != JSON_STRING) {
        readings |= READS_AS_OTHER_KIND;
    } else if (request_unwrap(arena, value->text, &inner, &ignored) && inner->type != JSON_STRING &&
               inner->type != JSON_NULL) {
        readings |= READS_AS_OTHER_KIND;
        inferred->quoted_kinds |= declaration_kind_of(inner);
    } else {
        inner = value;
    }
    inferred->readings |= readings;
    inferred->misfits |= ~readings;
    return learn_inside(arena, inferred, inner, depth, err);
}

bool inferred_type_learn_value(struct arena *arena, struct inferred_type *inferred,
                               const struct json *parameters, struct error *err)
{
    return learn(arena, inferred, parameters, 0, err);
}
