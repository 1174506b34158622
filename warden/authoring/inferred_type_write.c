/* The declaration that follows from an inferred type. */
#include "warden/authoring/inferred_type.h"

#include "warden/authoring/yaml_write.h"
#include "warden/policy/parameter.h"

#include <stdio.h>

static bool reads_as(const struct inferred_type *inferred, enum inferred_type_reading reading)
{
    return (inferred->readings & ~inferred->misfits & reading) != 0;
}

const struct inferred_type *inferred_type_command(const struct inferred_type *parameters)
{
    const struct inferred_type *field = parameters->fields;
    while (field && !(reads_as(field, READS_AS_COMMAND) && !field->choices))
        field = field->next;
    return field;
}

/* Several, if no one type takes every value. */
static unsigned kinds_of(const struct inferred_type *inferred)
{
    unsigned kinds = inferred->kinds;
    if (kinds != INFERRED_TYPE_STRING && reads_as(inferred, READS_AS_OTHER_KIND))
        kinds = (kinds & ~(unsigned)INFERRED_TYPE_STRING) | inferred->quoted_kinds;
    return kinds & INFERRED_TYPE_NUMBER ? kinds & ~(unsigned)INFERRED_TYPE_INTEGER : kinds;
}

static const char *type_of(const struct inferred_type *inferred)
{
    static const char *const names[] = {"object", "list", "string", "number", "integer", "boolean"};
    const unsigned kinds = kinds_of(inferred);
    if (kinds == INFERRED_TYPE_STRING && reads_as(inferred, READS_AS_URL))
        return "url";
    if (kinds == INFERRED_TYPE_STRING && reads_as(inferred, READS_AS_EMAIL))
        return "email";
    if (kinds == INFERRED_TYPE_STRING && reads_as(inferred, READS_AS_PATH))
        return "path";
    return kinds ? names[__builtin_ctz(kinds)] : "string";
}

static const char *doubt_of(const struct inferred_type *inferred, struct str type)
{
    const unsigned kinds = kinds_of(inferred);
    if (inferred->doubt || str_is(type, "command"))
        return inferred->doubt;
    if (kinds == 0)
        return "nothing shows its type";
    if (kinds & (kinds - 1))
        return "it has several types, and only one can be declared";
    return kinds == INFERRED_TYPE_OBJECT && !inferred->fields
               ? "name its fields: no others are accepted"
               : NULL;
}

static void add_choice(struct buf *out, const struct json *choice)
{
    if (choice->type == JSON_NULL)
        return;
    yaml_separate(out);
    if (choice->type == JSON_STRING)
        yaml_add_text(out, choice->text);
    else if (choice->type == JSON_NUMBER)
        buf_add(out, choice->text);
    else
        buf_add_text(out, choice->type != JSON_BOOL ? "[]" : choice->truth ? "true" : "false");
}

static void add_choices(struct buf *out, const struct json *choices)
{
    buf_add_byte(out, '[');
    if (choices->type != JSON_ARRAY)
        add_choice(out, choices);
    else
        JSON_EACH (choice, choices)
            add_choice(out, choice);
    buf_add_byte(out, ']');
}

/* A schema's pattern may match anywhere, and ours has to match the whole value. */
static void add_pattern(struct buf *out, struct str pattern)
{
    const bool anchored = str_starts(pattern, STR("^")) && str_ends(pattern, STR("$")) &&
                          !str_ends(pattern, STR("\\$")) && !str_has(pattern, '|');
    CLEANUP(buf_release) struct buf whole = buf_with_limit(SIZE_MAX / 2);
    buf_add_text(&whole, anchored ? "" : ".*(?:");
    buf_add(&whole, pattern);
    buf_add_text(&whole, anchored ? "" : ").*");
    yaml_add_text(out, (struct str){whole.ptr, whole.len});
}

/* `next` goes before each key. */
static void add_limits(struct buf *out, const struct inferred_type *inferred, const char *next)
{
    if (inferred->choices) {
        buf_printf(out, "%sone_of: ", next);
        add_choices(out, inferred->choices);
    }
    if (inferred->pattern.len > 0) {
        buf_printf(out, "%spattern: ", next);
        add_pattern(out, inferred->pattern);
    }
    if (inferred->min)
        buf_printf(out, "%smin: %s", next, inferred->min->text.ptr);
    if (inferred->max)
        buf_printf(out, "%smax: %s", next, inferred->max->text.ptr);
    if (inferred->max_length)
        buf_printf(out, "%smax_length: %s", next, inferred->max_length->text.ptr);
}

/* A schema may have limits that we read differently or not at all. The loader knows which. */
static bool limits_load(const struct inferred_type *inferred, const char *type)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    CLEANUP(buf_release) struct buf yaml = buf_with_limit(MIB);
    buf_printf(&yaml, "p: {type: %s", type);
    add_limits(&yaml, inferred, ", ");
    buf_add_text(&yaml, str_is(str_from(type), "list")     ? ", items: {type: string}}"
                        : str_is(str_from(type), "object") ? ", fields: {}}"
                                                           : "}");
    struct error ignored;
    struct str text;
    const struct node *map = NULL;
    struct parameter declared;
    return buf_finish(&yaml, &text, &ignored) && node_parse(&arena, "", text, &map, &ignored) &&
           parameter_load_all(&arena, programs_none(), map, &declared, &ignored);
}

static void end_line(struct buf *out, const char *doubt)
{
    buf_printf(out, "%s%s\n", doubt ? "  # check: " : "", doubt ? doubt : "");
}

static void write_fields(struct buf *out, const struct inferred_type *object,
                         const struct inferred_type *command, int indent);

/* From after the colon of its name. Lists and objects are blocks, and the others take one line. */
// NOLINTNEXTLINE(misc-no-recursion): learning caps the depth
static void write_one(struct buf *out, const struct inferred_type *inferred, const char *type,
                      bool optional, int indent)
{
    static const struct inferred_type unknown;
    const bool is_list = str_is(str_from(type), "list");
    const bool is_block = is_list || str_is(str_from(type), "object");
    const bool has_limits = limits_load(inferred, type);
    const char *doubt = has_limits ? doubt_of(inferred, str_from(type))
                                   : "its schema has limits that cannot be declared; none is kept";
    char next[160] = ", ";
    if (is_block) {
        snprintf(next, sizeof next, "\n%*s", indent, "");
        end_line(out, doubt);
    }
    buf_printf(out, "%stype: %s", is_block ? next + 1 : " {", type);
    if (optional)
        buf_printf(out, "%soptional: true", next);
    if (has_limits)
        add_limits(out, inferred, next);
    if (inferred->description.len > 0 && !str_has(inferred->description, '\0')) {
        buf_printf(out, "%sdescription: ", next);
        yaml_add_text(out, inferred->description);
    }
    if (!is_block) {
        buf_add_byte(out, '}');
        end_line(out, doubt);
    } else if (is_list) {
        const struct inferred_type *items = inferred->items ? inferred->items : &unknown;
        buf_printf(out, "%sitems:", next);
        write_one(out, items, type_of(items), false, indent + 2);
    } else {
        buf_printf(out, "%sfields:", next);
        write_fields(out, inferred, NULL, indent + 2);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): learning caps the depth
static void write_fields(struct buf *out, const struct inferred_type *object,
                         const struct inferred_type *command, int indent)
{
    buf_add_text(out, object->fields ? "\n" : " {}\n");
    for (const struct inferred_type *field = object->fields; field; field = field->next) {
        buf_printf(out, "%*s", indent, "");
        yaml_add_text(out, field->name);
        buf_add_byte(out, ':');
        write_one(out, field, field == command ? "command" : type_of(field),
                  field->given < object->objects, indent + 2);
    }
}

void inferred_type_write(struct buf *out, const struct inferred_type *parameters, int indent)
{
    write_fields(out, parameters, inferred_type_command(parameters), indent);
    if (parameters->doubt)
        buf_printf(out, "%*s# check: %s\n", indent, "", parameters->doubt);
}
