/* Learning from JSON Schema: the part of it that tool definitions use. */
#include "warden/authoring/inferred_type.h"

enum { DEPTH_MAX = 24, STEPS_MAX = 100000 };

struct walk {
    struct arena *arena;
    const struct json *root;
    size_t steps;
    struct error *err;
};

/* The schemas that are being read, innermost first. */
struct ancestry {
    const struct json *schema;
    const struct ancestry *outer;
    int depth;
};

static bool learn(struct walk *walk, struct inferred_type *inferred, const struct json *schema,
                  const struct ancestry *outer);

/* Only references into the same schema, like "#/$defs/Item". Nothing is fetched. */
static const struct json *resolve(const struct json *root, struct str reference)
{
    struct str name;
    str_cut(reference, '/', &name, &reference);
    if (!str_is(name, "#"))
        return NULL;
    while (reference.len > 0) {
        str_cut(reference, '/', &name, &reference);
        root = json_find(root, name);
    }
    return root;
}

static unsigned kind_named(const struct json *name)
{
    static const char *const names[] = {"object", "array",   "string",
                                        "number", "integer", "boolean"};
    for (size_t i = 0; json_is(name, JSON_STRING) && i < ARRAY_LEN(names); i++)
        if (str_is_caseless(name->text, names[i]))
            return 1U << i;
    return 0;
}

static bool has_string(const struct json *list, struct str text)
{
    JSON_EACH (item, list)
        if (item->type == JSON_STRING && str_equal(item->text, text))
            return true;
    return false;
}

static const struct json *alternatives_of(const struct json *schema)
{
    return json_get(schema, "anyOf") ?: json_get(schema, "oneOf");
}

static bool is_null(const struct json *schema)
{
    return str_is(json_get_string(schema, "type"), "null");
}

static bool is_nullable(const struct json *schema)
{
    JSON_EACH (alternative, alternatives_of(schema))
        if (is_null(alternative))
            return true;
    return has_string(json_get(schema, "type"), STR("null")) || json_get_bool(schema, "nullable");
}

static void learn_kinds(struct inferred_type *inferred, const struct json *schema)
{
    const struct json *type = json_get(schema, "type");
    inferred->kinds |= kind_named(type);
    JSON_EACH (name, type)
        inferred->kinds |= kind_named(name);
    if (json_get(schema, "properties"))
        inferred->kinds |= INFERRED_TYPE_OBJECT;
    const struct json *example = json_get(schema, "const") ?: json_first(json_get(schema, "enum"));
    if (!type && example)
        inferred->kinds |= example->type == JSON_NUMBER ? INFERRED_TYPE_NUMBER
                           : example->type == JSON_BOOL ? INFERRED_TYPE_BOOLEAN
                                                        : INFERRED_TYPE_STRING;

    const struct str format = json_get_string(schema, "format");
    if (str_is_among(format, "uri url"))
        inferred->readings |= READS_AS_URL;
    if (str_is(format, "email"))
        inferred->readings |= READS_AS_EMAIL;
}

static const struct json *number_at(const struct json *schema, const char *key)
{
    const struct json *value = json_get(schema, key);
    return json_is(value, JSON_NUMBER) ? value : NULL;
}

static void learn_limits(struct inferred_type *inferred, const struct json *schema)
{
    const struct str pattern = json_get_string(schema, "pattern");
    inferred->pattern = pattern.len > 0 ? pattern : inferred->pattern;
    inferred->choices = json_get(schema, "enum") ?: json_get(schema, "const") ?: inferred->choices;
    inferred->min = number_at(schema, "minimum") ?: inferred->min;
    inferred->max = number_at(schema, "maximum") ?: inferred->max;
    inferred->max_length =
        number_at(schema, "maxLength") ?: number_at(schema, "maxItems") ?: inferred->max_length;
}

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static bool learn_properties(struct walk *walk, struct inferred_type *inferred,
                             const struct ancestry *at)
{
    const struct json *properties = json_get(at->schema, "properties");
    if (!json_is(properties, JSON_OBJECT))
        return true;
    inferred->objects++;
    JSON_EACH (property, properties) {
        struct inferred_type *field = NULL;
        if (!inferred_type_field(walk->arena, inferred, property->key, &field, walk->err))
            return false;
        if (!field)
            continue;
        field->given +=
            has_string(json_get(at->schema, "required"), property->key) && !is_nullable(property);
        if (!learn(walk, field, property, at))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static bool learn_parts(struct walk *walk, struct inferred_type *inferred,
                        const struct ancestry *at)
{
    const struct str reference = json_get_string(at->schema, "$ref");
    if (reference.len > 0 && !learn(walk, inferred, resolve(walk->root, reference), at))
        return false;
    JSON_EACH (part, json_get(at->schema, "allOf"))
        if (!learn(walk, inferred, part, at))
            return false;
    size_t count = 0;
    JSON_EACH (alternative, alternatives_of(at->schema)) {
        count += !is_null(alternative);
        if (!learn(walk, inferred, alternative, at))
            return false;
    }
    if (count > 1) { /* the limits of one would refuse the others */
        inferred->choices = inferred->min = inferred->max = inferred->max_length = NULL;
        inferred->pattern = STR("");
        inferred->misfits = ~0U;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static bool learn(struct walk *walk, struct inferred_type *inferred, const struct json *schema,
                  const struct ancestry *outer)
{
    const struct ancestry at = {schema, outer, outer ? outer->depth + 1 : 0};
    if (++walk->steps > STEPS_MAX)
        return fail(walk->err, ERR_INVALID, "its schema unfolds into over %d parts", STEPS_MAX);
    while (outer && outer->schema != schema)
        outer = outer->outer;
    if (outer || at.depth > DEPTH_MAX) {
        inferred->kinds |= INFERRED_TYPE_OBJECT;
        inferred->doubt = "its schema holds itself or is nested too deeply, and is cut off here";
        return true;
    }
    if (inferred->description.len == 0)
        inferred->description = json_get_string(schema, "description");
    learn_kinds(inferred, schema);
    if (!learn_parts(walk, inferred, &at) || !learn_properties(walk, inferred, &at))
        return false;
    learn_limits(inferred, schema);

    const struct json *items = json_get(schema, "items");
    struct inferred_type *item = NULL;
    return !json_is(items, JSON_OBJECT) ||
           (inferred_type_items(walk->arena, inferred, &item, walk->err) &&
            learn(walk, item, items, &at));
}

bool inferred_type_learn_schema(struct arena *arena, struct inferred_type *inferred,
                                const struct json *schema, struct error *err)
{
    struct walk walk = {.arena = arena, .root = schema, .err = err};
    return learn(&walk, inferred, schema, NULL);
}
