#include "warden/policy/catalog.h"

#include <inttypes.h>

#include "warden/policy/literal.h"
#include "warden/policy/rules.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/ecma.h"
#include "warden/policy/types/sql.h"
#include "warden/policy/value.h"

/* An MCP client runs nothing itself, so its model has to know that a yes is all there is. */
#define ONLY_ASKS "This tool only asks for permission. It does not do the work."
#define TEXT_MAX_BYTES (64 * MIB)

/* One schema (2020-12) that is being built, in the keywords that model APIs take. */
struct writer {
    struct arena *arena;
    const struct scope *scope;
    struct doc out;
    bool is_for_model_api;
};

static bool put_schema(struct writer w, const char *key, const struct parameter *declared,
                       struct error *err);

/* Whether a relative path will do, to which `pattern` and `max_length` do not apply as it is. */
static bool takes_relative(const struct writer *w, const struct parameter *declared)
{
    return declared->base.len && !scope_lacks(w->scope, declared->base);
}

/* `notes` gets what no keyword can say, for the description. */
static bool put_text_limits(const struct writer *w, const struct parameter *declared,
                            struct buf *notes, struct error *err)
{
    const bool as_sent = !takes_relative(w, declared);
    if (declared->min_length && as_sent)
        doc_int(w->out, "minLength", declared->min_length);
    if (declared->has_max_length && as_sent)
        doc_int(w->out, "maxLength", declared->max_length);
    else if (declared->has_max_length)
        buf_printf(notes, " The absolute path has at most %" PRId64 " characters.",
                   declared->max_length);

    CLEANUP(buf_release) struct buf ecma = buf_with_limit(TEXT_MAX_BYTES);
    struct str pattern = declared->type == &type_path && as_sent ? STR("^/") : STR("");
    if (declared->pattern && as_sent && ecma_add_pattern(&ecma, declared->pattern_source)) {
        if (!buf_finish(&ecma, &pattern, err))
            return false;
    } else if (declared->pattern) {
        buf_printf(notes, " %s has to match this PCRE pattern as a whole: %.*s",
                   as_sent ? "It" : "The absolute path", STR_ARG(declared->pattern_source));
    }
    const struct str other = parameter_extra(declared)->ecma_pattern.source;
    doc_optional(w->out, "pattern", pattern.len > 0 ? pattern : other);
    if (pattern.len > 0 && other.len > 0)
        buf_printf(notes, " It also has to match the pattern %.*s", STR_ARG(other));
    return true;
}

static bool put_text(const struct writer *w, const struct parameter *declared, struct buf *notes,
                     struct error *err)
{
    doc_text(w->out, "type", "string");
    if (declared->type == &type_email)
        doc_text(w->out, "format", "email");
    if (declared->type == &type_url)
        buf_add_text(notes, " A URL with its scheme.");
    if (declared->type == &type_command)
        buf_add_text(notes, " A command line in POSIX shell syntax.");
    if (declared->type == &type_sql)
        buf_add_text(notes, " One statement in PostgreSQL's dialect of SQL.");
    struct str base = {0};
    if (takes_relative(w, declared)) {
        if (!scope_fill(w->arena, w->scope, declared->base, &base, err))
            return false;
        buf_printf(notes, " A path without \"..\", absolute or from %.*s.", STR_ARG(base));
    } else if (declared->type == &type_path) {
        buf_add_text(notes, " An absolute path without \"..\".");
    }
    return put_text_limits(w, declared, notes, err);
}

static bool put_bound(const struct writer *w, const char *key, const struct decimal *bound,
                      struct error *err)
{
    struct str text = {0};
    if (!bound)
        return true;
    if (!decimal_format(w->arena, bound, &text, err))
        return false;
    doc_raw(w->out, key, text);
    return true;
}

/* NULL if there is none, or it names a session and there is none. */
static bool find_default(const struct writer *w, const struct parameter *declared,
                         const struct value **out, struct error *err)
{
    *out = NULL;
    return !declared->fallback || literal_value(w->arena, declared->fallback, w->scope, out, err);
}

static struct writer inside(const struct writer *w, struct doc out)
{
    return (struct writer){w->arena, w->scope, out, w->is_for_model_api};
}

static void put_lengths(const struct writer *w, const struct parameter *declared, const char *min,
                        const char *max)
{
    if (declared->min_length)
        doc_int(w->out, min, declared->min_length);
    if (declared->has_max_length)
        doc_int(w->out, max, declared->max_length);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the declaration, in which a ref is an end

static bool put_several(const struct writer *w, const char *key, struct parameter_list list,
                        struct error *err)
{
    if (list.count == 0)
        return true;
    const struct writer items = inside(w, doc_array(w->out, key));
    for (size_t i = 0; i < list.count; i++)
        if (!put_schema(items, NULL, list.items[i], err))
            return false;
    return true;
}

static bool put_other_members(const struct writer *w, const struct parameter_extra *extra,
                              struct error *err)
{
    const struct writer patterns =
        extra->matching_count > 0 ? inside(w, doc_object(w->out, "patternProperties")) : *w;
    for (size_t i = 0; i < extra->matching_count; i++)
        if (!put_schema(patterns, extra->matching[i].pattern.source.ptr,
                        extra->matching[i].declared, err))
            return false;
    const struct parameter *others = extra->others;
    if (!others || (others->type == &type_any && !others->extra && others->choice_count == 0))
        doc_bool(w->out, "additionalProperties", others != NULL);
    else if (!put_schema(*w, "additionalProperties", others, err))
        return false;
    return !extra->keys || put_schema(*w, "propertyNames", extra->keys, err);
}

static bool put_types(const struct writer *w, struct parameter_list types, struct error *err)
{
    const struct writer named = types.count > 0 ? inside(w, doc_object(w->out, "$defs")) : *w;
    for (size_t i = 0; i < types.count; i++)
        if (!put_schema(named, types.items[i]->name.ptr, types.items[i], err))
            return false;
    return true;
}

static bool put_object(const struct writer *w, const struct parameter *declared, struct error *err)
{
    doc_text(w->out, "type", "object");
    const struct writer properties = inside(w, doc_object(w->out, "properties"));
    const struct doc required = doc_array(w->out, "required");
    for (size_t i = 0; i < declared->field_names.count; i++) {
        const struct parameter *field = &declared->fields[i];
        const struct value *fallback = NULL;
        if (!put_schema(properties, field->name.ptr, field, err) ||
            !find_default(w, field, &fallback, err))
            return false;
        if (!fallback && !parameter_may_be_absent(field))
            doc_string(required, NULL, field->name);
    }
    put_lengths(w, declared, "minProperties", "maxProperties");
    return put_other_members(w, parameter_extra(declared), err) &&
           put_types(w, parameter_extra(declared)->types, err);
}

static bool put_list(const struct writer *w, const struct parameter *declared, struct error *err)
{
    doc_text(w->out, "type", "array");
    put_lengths(w, declared, "minItems", "maxItems");
    if (declared->unique)
        doc_bool(w->out, "uniqueItems", true);
    /* Model APIs want `items` even where no item gets to it. */
    const bool is_full = declared->has_max_length && declared->first.count > 0 &&
                         (size_t)declared->max_length <= declared->first.count;
    return put_several(w, "prefixItems", declared->first, err) &&
           put_schema(*w, "items", is_full ? &parameter_any : declared->items, err);
}

static bool put_type(const struct writer *w, const struct parameter *declared, struct buf *notes,
                     struct error *err)
{
    const struct type *type = declared->type;
    const struct parameter_extra *extra = parameter_extra(declared);
    if (type == &type_object)
        return put_object(w, declared, err);
    if (type == &type_list)
        return put_list(w, declared, err);
    if (type == &type_union)
        return put_several(w, declared->is_exclusive ? "oneOf" : "anyOf", declared->alternatives,
                           err);
    if (type == &type_ref)
        doc_printf(w->out, "$ref", "#/$defs/%s", declared->alternatives.items[0]->name.ptr);
    if (type == &type_ref || type == &type_any)
        return true;
    if (type == &type_scalar) {
        static const struct str types[] = {STR_INIT("string"), STR_INIT("number"),
                                           STR_INIT("boolean"), STR_INIT("null")};
        doc_strings(w->out, "type", (struct str_list){types, ARRAY_LEN(types)});
        return true;
    }
    if (type_kinds(type) & 1U << JSON_STRING)
        return put_text(w, declared, notes, err);
    doc_text(w->out, "type", type->name);
    return put_bound(w, "minimum", declared->min, err) &&
           put_bound(w, "maximum", declared->max, err) &&
           put_bound(w, "exclusiveMinimum", extra->above, err) &&
           put_bound(w, "exclusiveMaximum", extra->below, err) &&
           put_bound(w, "multipleOf", extra->multiple_of, err);
}

/* Model APIs refuse these two keywords at the top of a schema, so there they are told in words. */
static bool put_checks(const struct writer *w, const struct parameter *declared, struct buf *notes,
                       struct error *err)
{
    const struct parameter_extra *extra = parameter_extra(declared);
    if (extra->also.count == 0 && !extra->excluded)
        return true;
    CLEANUP(doc_release) struct doc apart = doc_new_object(TEXT_MAX_BYTES);
    const bool in_words = declared->is_root && w->is_for_model_api;
    const struct writer checks = inside(w, in_words ? apart : w->out);
    struct str text;
    if (!put_several(&checks, "allOf", extra->also, err) ||
        (extra->excluded && !put_schema(checks, "not", extra->excluded, err)) ||
        !doc_finish(apart, w->arena, &text, err))
        return false;
    if (in_words)
        buf_printf(notes, " The parameters also have to fit this schema: %.*s", STR_ARG(text));
    return true;
}

/* `value` may be NULL. It goes in as the text that would be judged, so that numbers stay exact. */
static void put_value(struct doc out, const char *key, const struct value *value)
{
    if (!value)
        return;
    CLEANUP(buf_release) struct buf text = buf_with_limit(TEXT_MAX_BYTES);
    value_put(&text, NULL, value);
    doc_raw(out, key, doc_built(out, &text));
}

static bool put_literals(const struct writer *w, const struct parameter *declared,
                         struct error *err)
{
    const struct value *value = NULL;
    if (!find_default(w, declared, &value, err))
        return false;
    put_value(w->out, "default", value);
    if (declared->choice_count == 0)
        return true;
    const struct doc choices = doc_array(w->out, "enum");
    for (size_t i = 0; i < declared->choice_count; i++) {
        if (!literal_value(w->arena, &declared->choices[i], w->scope, &value, err))
            return false;
        put_value(choices, NULL, value);
    }
    return true;
}

/* Adds the declaration's schema to `w.out`, under `key`. */
static bool put_schema(struct writer w, const char *key, const struct parameter *declared,
                       struct error *err)
{
    CLEANUP(buf_release) struct buf notes = buf_with_limit(TEXT_MAX_BYTES);
    buf_add(&notes, str_trim(declared->description));
    w.out = doc_object(w.out, key);
    if (!put_type(&w, declared, &notes, err) || !put_literals(&w, declared, err) ||
        !put_checks(&w, declared, &notes, err))
        return false;
    doc_optional(w.out, "description", str_trim(doc_built(w.out, &notes)));
    return true;
}

// NOLINTEND(misc-no-recursion)

static const struct {
    const char *name, *schema_key;
} formats[] = {
    [CATALOG_WARDEN] = {"warden", "input_schema"},
    [CATALOG_ANTHROPIC] = {"anthropic", "input_schema"},
    [CATALOG_OPENAI_CHAT] = {"openai", "parameters"},
    [CATALOG_OPENAI_RESPONSES] = {"openai-responses", "parameters"},
    [CATALOG_MCP] = {"mcp", "inputSchema"},
};

bool catalog_is_model_name(struct str name)
{
    return str_is_name(name, "_-", CATALOG_NAME_MAX_BYTES) &&
           !str_has(STR("0123456789-"), name.ptr[0]);
}

bool catalog_format_named(struct str name, enum catalog_format *out, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(formats); i++) {
        if (str_is(name, formats[i].name)) {
            *out = (enum catalog_format)i;
            return true;
        }
    }
    return fail(err, ERR_INVALID,
                "\"format\" is warden, anthropic, openai, openai-responses or mcp");
}

static bool put_tool(struct arena *arena, struct doc out, const struct tool *tool,
                     const struct scope *scope, enum catalog_format format, struct error *err)
{
    const bool runs = tool->run || tool->mailbox;
    struct str description = str_trim(tool->description);
    if (format == CATALOG_MCP && !runs &&
        !arena_printf(arena, &description, err, "%.*s%s" ONLY_ASKS, STR_ARG(description),
                      description.len ? "\n\n" : ""))
        return false;

    if (format == CATALOG_OPENAI_CHAT || format == CATALOG_OPENAI_RESPONSES)
        doc_text(out, "type", "function");
    if (format == CATALOG_OPENAI_CHAT)
        out = doc_object(out, "function");
    doc_string(out, "name", tool->name);
    doc_string(out, "description", description);
    if (!put_schema(
            (struct writer){arena, scope, out, format != CATALOG_WARDEN && format != CATALOG_MCP},
            formats[format].schema_key, &tool->parameters, err))
        return false;
    if (format == CATALOG_OPENAI_RESPONSES) /* the default there, which has no optional members */
        doc_bool(out, "strict", false);
    if (format == CATALOG_WARDEN) {
        doc_bool(out, "runs", runs);
        doc_strings(out, "marks", tool->marks);
    }
    return true;
}

bool catalog_put(struct arena *arena, struct doc tools, const struct rules *rules,
                 const struct agent *agent, struct str session, struct str_list only,
                 enum catalog_format format, struct error *err)
{
    const struct scope scope = {.agent = agent->name, .session = session};
    for (size_t i = 0; i < agent->tools.count; i++) {
        const struct tool *tool = rules_tool(rules, agent->tools.items[i]);
        if (only.count && !str_list_has(only, tool->name))
            continue;
        if (!put_tool(arena, doc_object(tools, NULL), tool, &scope, format, err))
            return false;
    }
    return true;
}
