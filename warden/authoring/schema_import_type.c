/* The keywords that are about one type of value. */
#include "warden/authoring/schema_import_internal.h"

#include "common/text.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/decimal.h"
#include "warden/policy/syntax/ecma.h"

#include <ctype.h>

#define TYPE_KEYWORDS                                                                         \
    "minLength maxLength pattern minimum maximum exclusiveMinimum exclusiveMaximum "          \
    "multipleOf items prefixItems minItems maxItems uniqueItems unevaluatedItems properties " \
    "required additionalProperties patternProperties propertyNames minProperties "            \
    "maxProperties unevaluatedProperties"
#define APPLICATORS \
    "$ref $dynamicRef $recursiveRef allOf anyOf oneOf if dependentSchemas dependencies contains"
#define SENTENCE "it could carry a sentence to the model"

enum { PHRASE_MAX_BYTES = 64, PATTERN_MAX_BYTES = 512, VALUE_MAX_DEPTH = 8, FIELDS_MAX = 2000 };

static bool has_keyword(const struct json *schema, const char *keywords)
{
    JSON_EACH (member, schema)
        if (str_is_among(member->key, keywords))
            return true;
    return false;
}

bool import_has_type_keywords(const struct json *schema)
{
    return has_keyword(schema, TYPE_KEYWORDS);
}

static bool is_visible(struct str text, size_t max_bytes)
{
    if (text.len > max_bytes)
        return false;
    for (uint32_t character = 0; text.len > 0;) {
        text = str_skip(text, text_decode(text, &character) ?: 1);
        if (text_is_hidden(character))
            return false;
    }
    return true;
}

bool import_admits_name(const struct importer *im, struct str name)
{
    return im->quotes ? is_visible(name, PHRASE_MAX_BYTES) ||
                            str_is_name(name, "_.-", DECLARATION_NAME_MAX_BYTES)
                      : name.len <= DECLARATION_NAME_MAX_BYTES && !str_has(name, '\0');
}

static bool has_spaced_words(struct str text)
{
    for (size_t i = 1; i + 1 < text.len; i++)
        if (text.ptr[i] == ' ' && isalpha((unsigned char)text.ptr[i - 1]) &&
            isalpha((unsigned char)text.ptr[i + 1]))
            return true;
    return false;
}

static bool admits_pattern(struct importer *im, const struct place *at, const char *keyword,
                           struct str source)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(MIB);
    struct error why = {ERR_INVALID, SENTENCE};
    const struct regex *compiled = NULL;
    if (str_has(source, '\0'))
        error_set(&why, ERR_INVALID, "it holds a NUL");
    else if (!(im->quotes && !is_visible(source, has_spaced_words(source) ? PHRASE_MAX_BYTES
                                                                          : PATTERN_MAX_BYTES)) &&
             ecma_compile(&scratch, source, &compiled, &why))
        return true;
    import_lose(im, at, keyword, why.text);
    return false;
}

/* NULL, or why not. */
// NOLINTNEXTLINE(misc-no-recursion): VALUE_MAX_DEPTH bounds it
static const char *refuse_value(const struct importer *im, const struct json *value, int depth)
{
    if (depth > VALUE_MAX_DEPTH)
        return "a value is nested too deeply";
    if (im->quotes &&
        !(is_visible(value->text, PHRASE_MAX_BYTES) && is_visible(value->key, PHRASE_MAX_BYTES)))
        return SENTENCE;
    if (str_has(value->text, '\0') || (depth > 0 && scope_is_named(value->text)))
        return "a rule file cannot hold one of the values";
    const char *why = NULL;
    for (const struct json *part = value->first; part && !why; part = part->next)
        why = refuse_value(im, part, depth + 1);
    return why;
}

bool import_choices(struct importer *im, const struct place *at, const struct json *values,
                    unsigned kinds, struct declaration *out)
{
    struct json sole = *values;
    sole.next = NULL;
    const struct json *first = str_is(values->key, "const") ? &sole : values->first;
    for (const struct json *value = first; value; value = value->next) {
        const char *why = refuse_value(im, value, 0);
        if (why) {
            import_lose(im, at, values->key.ptr, why);
            return false;
        }
    }
    struct declaration each = DECLARATION_LIST;
    for (unsigned taken = 0; kinds; kinds &= ~taken) {
        const char *type = declaration_type_of(kinds, &taken);
        struct declaration chosen = DECLARATION_LIST;
        unsigned seen = 0;
        for (const struct json *value = first; value; value = value->next) {
            const unsigned kind = declaration_kind_of(value) & taken;
            seen |= kind;
            if (kind)
                declaration_add_value(im->draft, &chosen, (struct str){0}, value);
        }
        if (!seen)
            continue;
        type = seen & (TAKES_OBJECT | TAKES_LIST) ? "any"
               : seen == TAKES_INTEGER            ? "integer"
                                                  : type;
        struct declaration one = declaration_of(im->draft, type, seen);
        if (seen != TAKES_NULL)
            declaration_add(im->draft, &one, STR("one_of"), chosen);
        declaration_add(im->draft, &each, (struct str){0}, one);
    }
    *out = each.json.first ? declaration_union(im->draft, each, false) : import_nothing(im);
    return true;
}

/* NULL if there is none that can be used. */
static const struct json *number_at(struct importer *im, const struct place *at,
                                    const char *keyword, struct decimal *out)
{
    const struct json *value = json_get(at->schema, keyword);
    struct error why = {ERR_INVALID, "it is no number"};
    if (!value || value->type == JSON_BOOL ||
        (value->type == JSON_NUMBER && decimal_parse(im->draft->arena, value->text, out, &why)))
        return json_is(value, JSON_NUMBER) ? value : NULL;
    import_lose(im, at, keyword, why.text);
    return NULL;
}

/* -1 if there is none. */
static int64_t add_length(struct importer *im, const struct place *at, const char *keyword,
                          struct str key, struct declaration *to)
{
    struct decimal number = {0};
    struct json length = {.type = JSON_NUMBER};
    int64_t count = -1;
    if (!number_at(im, at, keyword, &number))
        return -1;
    if (!decimal_format(im->draft->arena, &number, &length.text, im->draft->err))
        im->draft->failed = true;
    else if (str_to_int(length.text, &count) && count >= 0 && count <= INT32_MAX)
        declaration_add_value(im->draft, to, key, &length);
    else if (!str_is(key, "max_length") || number.negative || !decimal_is_integer(&number))
        import_lose(im, at, keyword, "it is no length that a request can have");
    return count <= INT32_MAX ? count : -1;
}

static void add_lengths(struct importer *im, const struct place *at, const char *min,
                        const char *max, struct declaration *to)
{
    const int64_t least = add_length(im, at, min, STR("min_length"), to);
    const int64_t most = add_length(im, at, max, STR("max_length"), to);
    if (most >= 0 && least > most)
        to->kinds = 0;
}

static void add_string(struct importer *im, const struct place *at, struct declaration *to)
{
    const struct str pattern = json_get_string(at->schema, "pattern");
    const struct str format = json_get_string(at->schema, "format");
    add_lengths(im, at, "minLength", "maxLength", to);
    if (pattern.len > 0 && admits_pattern(im, at, "pattern", pattern))
        declaration_add_text(im->draft, to, STR("ecma_pattern"), pattern);
    if (str_is_among(format, "uri url email"))
        import_note(im, at, "format",
                    str_is(format, "email") ? "is not checked; the type email would check it"
                                            : "is not checked; the type url would check it");
}

static void add_number(struct importer *im, const struct place *at, struct declaration *to)
{
    struct decimal low, high, other;
    const struct json *min = number_at(im, at, "minimum", &low);
    const struct json *max = number_at(im, at, "maximum", &high), *value = NULL;
    if (min && max && decimal_compare(&low, &high) > 0)
        to->kinds = 0;
    /* In draft 4 these two are booleans. */
    if (min)
        declaration_add_value(
            im->draft, to,
            json_get_bool(at->schema, "exclusiveMinimum") ? STR("above") : STR("min"), min);
    if (max)
        declaration_add_value(
            im->draft, to,
            json_get_bool(at->schema, "exclusiveMaximum") ? STR("below") : STR("max"), max);
    if ((value = number_at(im, at, "exclusiveMinimum", &other)))
        declaration_add_value(im->draft, to, STR("above"), value);
    if ((value = number_at(im, at, "exclusiveMaximum", &other)))
        declaration_add_value(im->draft, to, STR("below"), value);
    if ((value = number_at(im, at, "multipleOf", &other)) && decimal_is_step(&other))
        declaration_add_value(im->draft, to, STR("multiple_of"), value);
    else if (value)
        import_lose(im, at, "multipleOf", "it is not above 0, or has too many digits");
}

/* The keyword for the rest. An "unevaluated" one is that, if no other schema has a say. */
static const char *choose_rest(struct importer *im, const struct place *at, const char *keyword,
                               const char *unevaluated)
{
    if (json_get(at->schema, keyword) || !json_get(at->schema, unevaluated))
        return keyword;
    if (!has_keyword(at->schema, APPLICATORS))
        return unevaluated;
    import_lose(im, at, unevaluated, "it depends on what other schemas have looked at");
    return keyword;
}

static bool is_false(const struct json *schema)
{
    return json_is(schema, JSON_BOOL) && !schema->truth;
}

// NOLINTBEGIN(misc-no-recursion): import_schema() caps the depth

static void add_list(struct importer *im, const struct place *at, struct declaration *to)
{
    const bool is_old = json_is(json_get(at->schema, "items"), JSON_ARRAY);
    const struct place tuple =
        place_inside(at, json_get(at->schema, is_old ? "items" : "prefixItems"));
    const char *rest =
        choose_rest(im, at, is_old ? "additionalItems" : "items", "unevaluatedItems");
    add_lengths(im, at, "minItems", "maxItems", to);
    if (json_get_bool(at->schema, "uniqueItems"))
        declaration_add_value(im->draft, to, STR("unique"), json_get(at->schema, "uniqueItems"));
    struct declaration first = DECLARATION_LIST;
    JSON_EACH (item, tuple.schema) {
        const struct place inner = place_inside(&tuple, item);
        declaration_add(im->draft, &first, (struct str){0}, import_schema(im, &inner, TAKES_ALL));
    }
    if (first.json.first)
        declaration_add(im->draft, to, STR("first"), first);
    if (!first.json.first || !is_false(json_get(at->schema, rest)))
        declaration_add(im->draft, to, STR("items"), import_keyword(im, at, rest, TAKES_ALL));
}

static bool has_string(const struct json *list, struct str text)
{
    JSON_EACH (item, list)
        if (item->type == JSON_STRING && str_equal(item->text, text))
            return true;
    return false;
}

static bool admits_field(struct importer *im, const struct place *at, const char *keyword,
                         const struct declaration *fields, struct str name)
{
    if (fields->json.count < FIELDS_MAX && import_admits_name(im, name))
        return !json_find(&fields->json, name);
    import_lose(im, at, keyword,
                fields->json.count >= FIELDS_MAX ? "its object has too many fields"
                : im->quotes                     ? "a name is long or hidden, so " SENTENCE
                                                 : "a name is too long");
    return false;
}

void import_properties(struct importer *im, const struct place *at, bool as_declared,
                       struct declaration *fields)
{
    const struct place properties = place_inside(at, json_get(at->schema, "properties"));
    if (!json_is(properties.schema, JSON_OBJECT))
        return;
    JSON_EACH (property, properties.schema) {
        struct place inner = place_inside(&properties, property);
        inner.label = property->key;
        if (!admits_field(im, &properties, property->key.ptr, fields, property->key))
            continue;
        struct declaration field =
            as_declared ? import_schema(im, &inner, TAKES_ALL) : declaration_any(im->draft);
        field.optional =
            !as_declared || !has_string(json_get(at->schema, "required"), property->key);
        declaration_add(im->draft, fields, property->key, field);
    }
}

/* Those of `names` that `known` lacks. That may be `fields` itself. */
static void add_required(struct importer *im, const struct place *at, const struct json *names,
                         const struct declaration *known, struct declaration *fields)
{
    JSON_EACH (name, names)
        if (name->type == JSON_STRING && !json_find(&known->json, name->text) &&
            admits_field(im, at, "required", fields, name->text))
            declaration_add(im->draft, fields, name->text, declaration_any(im->draft));
}

static struct declaration open_object(struct importer *im, struct declaration fields)
{
    struct declaration object = declaration_of(im->draft, "object", TAKES_OBJECT);
    declaration_add(im->draft, &object, STR("fields"), fields);
    declaration_add(im->draft, &object, STR("others"), declaration_any(im->draft));
    return object;
}

struct declaration import_having(struct importer *im, const struct place *at,
                                 const struct json *names)
{
    struct declaration fields = DECLARATION_MAP;
    add_required(im, at, names, &fields, &fields);
    return open_object(im, fields);
}

bool import_is_open(const struct json *schema)
{
    const struct json *others =
        json_get(schema, "additionalProperties") ?: json_get(schema, "unevaluatedProperties");
    return !others || others->truth || (others->type == JSON_OBJECT && !others->first);
}

/* False if one is left out. */
static bool add_matching(struct importer *im, const struct place *at, struct declaration *object)
{
    const struct place patterns = place_inside(at, json_get(at->schema, "patternProperties"));
    struct declaration matching = DECLARATION_MAP;
    if (!json_is(patterns.schema, JSON_OBJECT))
        return true;
    JSON_EACH (schema, patterns.schema) {
        const struct place inner = place_inside(&patterns, schema);
        if (admits_pattern(im, &patterns, schema->key.ptr, schema->key))
            declaration_add(im->draft, &matching, schema->key,
                            import_schema(im, &inner, TAKES_ALL));
    }
    if (matching.json.first)
        declaration_add(im->draft, object, STR("matching"), matching);
    return matching.json.count == patterns.schema->count;
}

void import_object(struct importer *im, const struct place *at, struct declaration *fields,
                   struct declaration *object)
{
    const struct json *properties = json_get(at->schema, "properties");
    const struct json *required = json_get(at->schema, "required");
    const char *rest = choose_rest(im, at, "additionalProperties", "unevaluatedProperties");
    import_properties(im, at, true, fields);
    const bool has_all = fields->json.count == (properties ? properties->count : 0);
    add_lengths(im, at, "minProperties", "maxProperties", object);
    /* What is left out must not be taken for one of the rest. */
    if (!(add_matching(im, at, object) && has_all))
        declaration_add(im->draft, object, STR("others"), declaration_any(im->draft));
    else if (!is_false(json_get(at->schema, rest)))
        declaration_add(im->draft, object, STR("others"), import_keyword(im, at, rest, TAKES_ALL));

    const struct declaration keys = import_keyword(im, at, "propertyNames", TAKES_STRING);
    if (keys.json.count > 1)
        declaration_add(im->draft, object, STR("keys"), keys);

    /* A name that is only required has to fit the rest too, which a field would not have to. */
    struct declaration undeclared = DECLARATION_MAP, also = DECLARATION_LIST;
    add_required(im, at, required, fields, import_is_open(at->schema) ? fields : &undeclared);
    if (!undeclared.json.first)
        return;
    declaration_add(im->draft, &also, (struct str){0}, open_object(im, undeclared));
    declaration_add(im->draft, object, STR("also"), also);
}

static struct declaration of_object(struct importer *im, const struct place *at)
{
    struct declaration fields = DECLARATION_MAP,
                       rest = {.json.type = JSON_OBJECT, .kinds = TAKES_OBJECT};
    import_object(im, at, &fields, &rest);
    struct declaration object = declaration_of(im->draft, "object", rest.kinds);
    if (fields.json.first || !json_get(&rest.json, "others"))
        declaration_add(im->draft, &object, STR("fields"), fields);
    declaration_append(im->draft, &object, rest);
    return object;
}

struct declaration import_types(struct importer *im, const struct place *at, unsigned kinds)
{
    struct declaration each = DECLARATION_LIST;
    for (unsigned taken = 0; kinds; kinds &= ~taken) {
        const char *type = declaration_type_of(kinds, &taken);
        struct declaration one =
            taken == TAKES_OBJECT ? of_object(im, at) : declaration_of(im->draft, type, taken);
        if (taken == TAKES_LIST)
            add_list(im, at, &one);
        else if (taken == TAKES_STRING)
            add_string(im, at, &one);
        else if (taken & TAKES_NUMBER)
            add_number(im, at, &one);
        if (one.kinds)
            declaration_add(im->draft, &each, (struct str){0}, one);
    }
    return each.json.first ? declaration_union(im->draft, each, false) : import_nothing(im);
}

// NOLINTEND(misc-no-recursion)
