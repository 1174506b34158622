/* References, and the keywords that combine schemas. */
#include "warden/authoring/schema_import_internal.h"

#include "common/text.h"
#include "common/urlencode.h"

#include <string.h>

/* What is higher or, if it is referred to, larger than this gets a name in `types`. */
enum { HEIGHT_MAX = 30, INLINE_SIZE_MAX = 150 };
enum { DEPTH_MAX = 200, TARGETS_MAX = 2000, HOISTED_DEPTH = 6, STEP_SHOWN_BYTES = 64 };
enum { TYPE_NAME_MAX_BYTES = 64, REFERENCE_SHOWN_BYTES = 256 };

#define NO_KEY ((struct str){0})

/* A schema that is referred to. Each is imported once. */
struct target {
    const struct json *schema;
    struct declaration declared;
    struct str name; /* once it has one in `types` */
    bool is_done, is_inexact;
    struct target *next;
};

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static void add_pointer(struct buf *out, const struct place *at)
{
    if (at->path.len > 0 || !at->outer) {
        buf_add(out, at->path.len > 0 ? text_prefix(at->path, REFERENCE_SHOWN_BYTES) : STR("#"));
        return;
    }
    add_pointer(out, at->outer);
    size_t index = 0;
    for (const struct json *item = at->outer->schema->first; item && item != at->schema;
         item = item->next)
        index++;
    if (at->outer->schema->type == JSON_ARRAY)
        buf_printf(out, "/%zu", index);
    else
        buf_printf(out, "/%.*s", STR_ARG(text_prefix(at->schema->key, STEP_SHOWN_BYTES)));
}

void import_note(struct importer *im, const struct place *at, const char *keyword, const char *text)
{
    CLEANUP(buf_release) struct buf pointer = buf_with_limit(MIB);
    add_pointer(&pointer, at);
    declaration_note(im->draft, "%.*s/%.*s %s", STR_ARG(((struct str){pointer.ptr, pointer.len})),
                     STR_ARG(text_prefix(str_from(keyword), STEP_SHOWN_BYTES)), text);
}

void import_lose(struct importer *im, const struct place *at, const char *keyword, const char *why)
{
    struct error text;
    error_set(&text, ERR_INVALID, "is left out: %s", why);
    import_note(im, at, keyword, text.text);
    im->losses++;
}

struct declaration import_not(struct importer *im, struct declaration excluded)
{
    struct declaration rest = declaration_any(im->draft);
    declaration_add(im->draft, &rest, STR("not"), excluded);
    return rest;
}

struct declaration import_nothing(struct importer *im)
{
    struct declaration nothing = import_not(im, declaration_any(im->draft));
    nothing.kinds = 0;
    return nothing;
}

/* Undoes "%20", "~0" and "~1" of one step of a JSON pointer. */
static const struct json *step_into(const struct json *json, struct str step)
{
    char name[1024];
    if (!json || step.len > sizeof name)
        return NULL;
    const size_t decoded = url_decode_into(name, step, URL_PATH);
    size_t len = 0;
    for (size_t i = 0; i < decoded; i++) {
        const bool is_escape = name[i] == '~' && i + 1 < decoded;
        name[len++] = (char)(is_escape && name[i + 1] == '1' ? '/' : name[i]);
        i += is_escape;
    }
    int64_t index = 0;
    if (json->type != JSON_ARRAY || !str_to_int((struct str){name, len}, &index))
        return json_find(json, (struct str){name, len});
    for (json = json->first; json && index > 0; index--)
        json = json->next;
    return json;
}

/* Only pointers into the same schema, like "#/$defs/Item". NULL for all else. */
static const struct json *resolve(const struct importer *im, struct str reference)
{
    struct str step;
    bool more = str_cut(reference, '/', &step, &reference);
    const struct json *found = str_is(step, "#") ? im->root : NULL;
    while (more) {
        more = str_cut(reference, '/', &step, &reference);
        found = step_into(found, step);
    }
    return found;
}

/* Below an "$id", a pointer starts from there. */
static bool is_in_other_resource(const struct importer *im, const struct place *at)
{
    for (; at; at = at->outer) {
        const struct str id = json_get_string(at->schema, "$id");
        if (at->schema != im->root && id.len > 0 && id.ptr[0] != '#')
            return true;
    }
    return false;
}

static struct str choose_name(struct importer *im, struct str wish)
{
    struct declaration_draft *draft = im->draft;
    struct str name = wish;
    if (!str_is_name(wish, "_.-", TYPE_NAME_MAX_BYTES) || str_is(str_slice(wish, 0, 1), "."))
        name = wish = STR("part");
    for (size_t n = im->type_names.count;
         !draft->failed && str_list_has(names_list(im->type_names), name); n++)
        draft->failed = !arena_printf(draft->arena, &name, draft->err, "%.*s%zu", STR_ARG(wish), n);
    draft->failed = draft->failed || !names_add(draft->arena, &im->type_names, name, draft->err);
    return name;
}

static struct declaration refer_to(struct importer *im, struct str name, unsigned kinds)
{
    struct declaration ref = declaration_ref(im->draft, name);
    ref.kinds = kinds;
    return ref;
}

static bool is_any(const struct declaration *declared)
{
    return declared->json.count == 1 && str_is(json_get_string(&declared->json, "type"), "any");
}

/* All that a value has to fit. It is read by the first, so rules see that one's fields. */
struct parts {
    struct declaration first, also;
    unsigned kinds;
};

static void add_part(struct importer *im, struct parts *parts, struct declaration part)
{
    parts->kinds &= part.kinds;
    if (is_any(&part))
        return;
    if (parts->first.json.first)
        declaration_add(im->draft, &parts->also, NO_KEY, part);
    else
        parts->first = part;
}

static struct declaration join(struct importer *im, const struct parts *parts)
{
    const struct declaration *first = &parts->first;
    struct declaration whole = first->json.first ? *first : declaration_any(im->draft);
    if (parts->also.json.first) {
        struct declaration also = DECLARATION_LIST;
        whole = DECLARATION_MAP;
        whole.description = first->description;
        JSON_EACH (member, &first->json) {
            if (!str_is(member->key, "also"))
                declaration_add_value(im->draft, &whole, member->key, member);
            else
                JSON_EACH (item, member)
                    declaration_add_value(im->draft, &also, NO_KEY, item);
        }
        declaration_append(im->draft, &also, parts->also);
        declaration_add(im->draft, &whole, STR("also"), also);
        whole.height = whole.height > first->height ? whole.height : first->height;
        whole.size += first->size;
    }
    whole.kinds = parts->kinds;
    return whole;
}

static struct declaration both(struct importer *im, struct declaration a, struct declaration b)
{
    struct parts parts = {.also = DECLARATION_LIST, .kinds = TAKES_ALL};
    add_part(im, &parts, a);
    add_part(im, &parts, b);
    return join(im, &parts);
}

static struct declaration either(struct importer *im, struct declaration a, struct declaration b)
{
    struct declaration list = DECLARATION_LIST;
    declaration_add(im->draft, &list, NO_KEY, a);
    declaration_add(im->draft, &list, NO_KEY, b);
    return declaration_union(im->draft, list, false);
}

static unsigned kinds_named(struct importer *im, const struct place *at, const struct json *name)
{
    static const char *const names[] = {"object",  "array",   "string", "number",
                                        "integer", "boolean", "null"};
    for (size_t i = 0; name->type == JSON_STRING && i < ARRAY_LEN(names); i++)
        if (str_is_caseless(name->text, names[i])) /* Gemini has capitals */
            return 1U << i == TAKES_FRACTION ? TAKES_NUMBER : 1U << i;
    import_lose(im, at, "type", "JSON has no such type");
    return TAKES_ALL;
}

static unsigned kinds_of(struct importer *im, const struct place *at)
{
    const struct json *type = json_get(at->schema, "type");
    unsigned kinds = !type ? TAKES_ALL : type->type == JSON_ARRAY ? 0 : kinds_named(im, at, type);
    JSON_EACH (name, type)
        kinds |= kinds_named(im, at, name);
    return json_get_bool(at->schema, "nullable") ? kinds | TAKES_NULL : kinds; /* of OpenAPI */
}

// NOLINTBEGIN(misc-no-recursion): DEPTH_MAX bounds it

static void import_target(struct importer *im, const struct place *at, struct target *target)
{
    const size_t losses = im->losses;
    target->declared = import_schema(im, at, TAKES_ALL);
    target->is_done = true;
    target->is_inexact = im->losses > losses;
    im->misjudged_recursion |= target->is_inexact && target->name.len > 0;
    if (target->name.len == 0 && target->declared.size > INLINE_SIZE_MAX)
        target->name = choose_name(im, target->schema->key);
    if (target->name.len > 0)
        declaration_add(im->draft, &im->draft->types, target->name, target->declared);
}

static struct declaration import_reference(struct importer *im, const struct place *at)
{
    const struct str reference = json_get_string(at->schema, "$ref");
    struct place inner =
        place_inside(at, is_in_other_resource(im, at) ? NULL : resolve(im, reference));
    inner.path = reference;
    struct target **link = &im->targets;
    size_t count = 0;
    for (; *link && (*link)->schema != inner.schema; link = &(*link)->next)
        count++;
    if (!inner.schema || count == TARGETS_MAX) {
        import_lose(im, at, "$ref",
                    inner.schema ? "there are too many" : "it is no pointer into this schema");
        return declaration_any(im->draft);
    }
    struct target *target = *link;
    if (!target) {
        target = *link = ARENA_NEW(im->draft->arena, struct target, 1, im->draft->err);
        im->draft->failed |= !target;
        if (!target)
            return DECLARATION_MAP;
        target->schema = inner.schema;
        import_target(im, &inner, target);
    }
    if (!target->is_done && target->name.len == 0)
        target->name =
            choose_name(im, target->schema == im->root ? STR("parameters") : target->schema->key);
    im->losses += target->is_done ? target->is_inexact : im->doubts_recursion;
    return target->name.len == 0
               ? target->declared
               : refer_to(im, target->name, target->is_done ? target->declared.kinds : TAKES_ALL);
}

static void add_alternatives(struct importer *im, const struct place *at, const char *keyword,
                             unsigned kinds, struct parts *parts)
{
    const struct place list = place_inside(at, json_get(at->schema, keyword));
    if (!json_is(list.schema, JSON_ARRAY))
        return;
    const size_t losses = im->losses;
    struct declaration each = DECLARATION_LIST;
    bool overlap = false;
    JSON_EACH (schema, list.schema) {
        const struct place inner = place_inside(&list, schema);
        const struct declaration one = import_schema(im, &inner, kinds);
        overlap |= (one.kinds & each.kinds) != 0;
        if (one.kinds)
            declaration_add(im->draft, &each, NO_KEY, one);
    }
    const bool is_exclusive = overlap && strcmp(keyword, "oneOf") == 0;
    if (is_exclusive && im->losses > losses)
        import_note(im, at, keyword, "lets a value fit several, since a part of it is left out");
    add_part(im, parts,
             each.json.first
                 ? declaration_union(im->draft, each, is_exclusive && im->losses == losses)
                 : import_nothing(im));
}

/* What takes too much would, turned round, refuse too much. */
static bool import_exactly(struct importer *im, const struct place *at, const char *keyword,
                           unsigned kinds, struct declaration *out)
{
    if (!json_get(at->schema, keyword))
        return false;
    const size_t losses = im->losses;
    *out = import_keyword(im, at, keyword, kinds);
    if (im->losses == losses)
        return true;
    import_lose(im, at, keyword, "a part of it is");
    return false;
}

static void add_dependencies(struct importer *im, const struct place *at, const char *keyword,
                             struct parts *parts)
{
    const struct place map = place_inside(at, json_get(at->schema, keyword));
    if (!json_is(map.schema, JSON_OBJECT))
        return;
    JSON_EACH (needed, map.schema) {
        const struct place inner = place_inside(&map, needed);
        const struct json names = {JSON_ARRAY, .count = 1,
                                   .first = &(struct json){JSON_STRING, .text = needed->key}};
        if (!import_admits_name(im, needed->key)) {
            import_lose(im, &map, needed->key.ptr, "its name is long or hidden");
            continue;
        }
        const struct declaration without = import_not(im, import_having(im, &map, &names));
        add_part(im, parts,
                 either(im, without,
                        needed->type == JSON_ARRAY ? import_having(im, &inner, needed)
                                                   : import_schema(im, &inner, TAKES_OBJECT)));
    }
}

static void add_contains(struct importer *im, const struct place *at, struct parts *parts)
{
    int64_t least = 1;
    if (!json_get(at->schema, "contains"))
        return;
    if (json_get(at->schema, "maxContains"))
        import_lose(im, at, "maxContains", "items that fit cannot be counted");
    if (json_get(at->schema, "minContains") && !json_get_int(at->schema, "minContains", &least))
        least = -1;
    if (least != 0 && least != 1)
        import_lose(im, at, "minContains", "items that fit cannot be counted");
    if (least < 1)
        return;
    struct declaration without = declaration_of(im->draft, "list", TAKES_LIST);
    declaration_add(im->draft, &without, STR("items"),
                    import_not(im, import_keyword(im, at, "contains", TAKES_ALL)));
    add_part(im, parts, import_not(im, without));
}

static void add_checks(struct importer *im, const struct place *at, unsigned kinds,
                       struct parts *parts)
{
    struct declaration test;
    if (import_exactly(im, at, "not", kinds, &test))
        add_part(im, parts, import_not(im, test));
    if (import_exactly(im, at, "if", kinds, &test)) {
        const struct declaration then = both(im, import_keyword(im, at, "then", kinds), test);
        add_part(im, parts,
                 either(im, then,
                        both(im, import_keyword(im, at, "else", kinds), import_not(im, test))));
    }
    add_dependencies(im, at, "dependencies", parts);
    add_dependencies(im, at, "dependentRequired", parts);
    add_dependencies(im, at, "dependentSchemas", parts);
    add_contains(im, at, parts);
    JSON_EACH (member, at->schema)
        if (str_is_among(member->key, "$dynamicRef $recursiveRef"))
            import_lose(im, at, member->key.ptr, "only \"$ref\" is followed");
}

static void add_choices(struct importer *im, const struct place *at, unsigned kinds,
                        struct parts *parts)
{
    struct declaration choices;
    JSON_EACH (member, at->schema)
        if ((str_is(member->key, "const") ||
             (str_is(member->key, "enum") && member->type == JSON_ARRAY)) &&
            import_choices(im, at, member, kinds, &choices))
            add_part(im, parts, choices);
}

static void add_applied(struct importer *im, const struct place *at, unsigned kinds,
                        struct parts *parts)
{
    if (json_get(at->schema, "$ref"))
        add_part(im, parts, import_reference(im, at));
    const struct place all = place_inside(at, json_get(at->schema, "allOf"));
    JSON_EACH (schema, all.schema) {
        const struct place inner = place_inside(&all, schema);
        add_part(im, parts, import_schema(im, &inner, kinds));
    }
    add_alternatives(im, at, "anyOf", kinds, parts);
    add_alternatives(im, at, "oneOf", kinds, parts);
}

static struct declaration import_keywords(struct importer *im, const struct place *at,
                                          unsigned possible)
{
    if (im->is_old_draft && json_get(at->schema, "$ref"))
        return import_reference(im, at);
    const unsigned kinds = possible & kinds_of(im, at);
    const bool has_limits = import_has_type_keywords(at->schema);
    struct parts parts = {.also = DECLARATION_LIST, .kinds = TAKES_ALL};
    add_choices(im, at, kinds, &parts);
    if (has_limits)
        add_part(im, &parts, import_types(im, at, kinds));
    add_applied(im, at, kinds, &parts);
    if (!has_limits && json_get(at->schema, "type") && (parts.kinds & ~kinds) != 0)
        add_part(im, &parts, import_types(im, at, kinds));
    add_checks(im, at, kinds, &parts);
    return join(im, &parts);
}

struct declaration import_schema(struct importer *im, const struct place *at, unsigned kinds)
{
    if (at->schema->type == JSON_BOOL)
        return at->schema->truth ? declaration_any(im->draft) : import_nothing(im);
    if (at->schema->type != JSON_OBJECT || at->depth > DEPTH_MAX || im->draft->failed) {
        import_lose(im, at, "",
                    at->depth > DEPTH_MAX ? "it is nested too deeply" : "it is no schema");
        return declaration_any(im->draft);
    }
    const struct str description = json_get_string(at->schema, "description");
    if (im->quotes && description.len > 0)
        declaration_add_text(im->draft, im->quotes, at->label, description);
    struct declaration declared = import_keywords(im, at, kinds);
    if (declared.height > HEIGHT_MAX) {
        const struct str name = choose_name(im, at->label);
        declaration_add(im->draft, &im->draft->types, name, declared);
        declared = refer_to(im, name, declared.kinds);
    }
    if (!im->quotes && description.len > 0)
        declared.description = description;
    return declared;
}

struct declaration import_keyword(struct importer *im, const struct place *at, const char *keyword,
                                  unsigned kinds)
{
    const struct place inner = place_inside(at, json_get(at->schema, keyword));
    return inner.schema ? import_schema(im, &inner, kinds) : declaration_any(im->draft);
}

/* Makes parameters of the properties that only the top schema's parts have, so that rules and
 * models see them. */
static void hoist_properties(struct importer *im, const struct place *at, bool is_certain,
                             size_t *steps)
{
    if (!json_is(at->schema, JSON_OBJECT) || at->depth > HOISTED_DEPTH || ++*steps > TARGETS_MAX)
        return;
    struct place target = place_inside(at, resolve(im, json_get_string(at->schema, "$ref")));
    target.path = json_get_string(at->schema, "$ref");
    hoist_properties(im, &target, is_certain, steps);
    if (im->is_old_draft && target.schema)
        return;
    import_properties(im, at, is_certain, &im->draft->parameters);
    static const char *const keywords[] = {"allOf", "anyOf", "oneOf"};
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++) {
        const struct place list = place_inside(at, json_get(at->schema, keywords[i]));
        JSON_EACH (schema, list.schema) {
            const struct place inner = place_inside(&list, schema);
            hoist_properties(im, &inner, is_certain && i == 0, steps);
        }
    }
}

// NOLINTEND(misc-no-recursion)

static bool is_only_reference(const struct importer *im, const struct json *schema)
{
    JSON_EACH (member, schema)
        if (!im->is_old_draft &&
            !str_is_among(member->key, "$ref $schema $id $defs definitions type title description"))
            return false;
    return json_is(resolve(im, json_get_string(schema, "$ref")), JSON_OBJECT);
}

static void import_root(struct importer *im)
{
    struct declaration_draft *draft = im->draft;
    struct place at = {.schema = im->root};
    for (int i = 0; i < HOISTED_DEPTH && is_only_reference(im, at.schema); i++) {
        at.path = json_get_string(at.schema, "$ref");
        at.schema = resolve(im, at.path);
    }
    struct declaration own = {.json.type = JSON_OBJECT, .kinds = TAKES_OBJECT};
    if (!(kinds_of(im, &at) & TAKES_OBJECT))
        import_lose(im, &at, "type", "parameters are always an object");
    import_object(im, &at, &draft->parameters, &own);
    if (import_is_open(at.schema) && !json_get(at.schema, "patternProperties"))
        hoist_properties(im, &at, true, &(size_t){0});

    struct parts parts = {declaration_any(draft), DECLARATION_LIST, TAKES_ALL};
    add_choices(im, &at, TAKES_OBJECT, &parts);
    add_applied(im, &at, TAKES_OBJECT, &parts);
    add_checks(im, &at, TAKES_OBJECT, &parts);
    draft->all_parameters = DECLARATION_MAP;
    if (!own.kinds) { /* no number of keys is within its bounds */
        own = DECLARATION_MAP;
        add_part(im, &parts, import_nothing(im));
    }
    JSON_EACH (member, &own.json) {
        if (!str_is(member->key, "also"))
            declaration_add_value(draft, &draft->all_parameters, member->key, member);
        else
            declaration_add_value(draft, &parts.also, NO_KEY, member->first);
    }
    if (parts.also.json.first)
        declaration_add(draft, &draft->all_parameters, STR("also"), parts.also);
}

void schema_import(struct declaration_draft *draft, const struct json *schema,
                   struct declaration *quotes)
{
    const struct str dialect = json_get_string(schema, "$schema");
    /* A recursive type is used before it is known whether a part of it is left out. If one is, all
     * is done again. */
    for (bool doubts = false; json_is(schema, JSON_OBJECT); doubts = true) {
        *draft =
            (struct declaration_draft){draft->arena, draft->err, draft->failed,
                                       .parameters = DECLARATION_MAP, .types = DECLARATION_MAP};
        if (quotes)
            *quotes = DECLARATION_MAP;
        struct importer im = {draft, schema, quotes,
                              .is_old_draft = str_find(dialect, STR("/draft-0")) < dialect.len,
                              .doubts_recursion = doubts};
        import_root(&im);
        if (doubts || !im.misjudged_recursion)
            return;
    }
}
