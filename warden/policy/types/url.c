#include "common/host.h"
#include "warden/policy/scope.h"
#include "warden/policy/syntax/path.h"
#include "warden/policy/types/type.h"

static bool read_url(struct value_reading *reading, const struct json *json, struct value *value,
                     struct error *err)
{
    struct url *url = ARENA_NEW(reading->arena, struct url, 1, err);
    if (!url || !value_expect(json, JSON_STRING, err) ||
        !url_parse(reading->arena, json->text, url, err))
        return false;
    value->url = url;
    value->text = url->text;
    return true;
}

/* No server sees the fragment. */
static bool equal_urls(const struct value *a, const struct value *b)
{
    return str_equal(a->url->resource, b->url->resource);
}

bool type_url_is_unknown(const struct value *value)
{
    return value->declared->type == &type_url && value->url->text.len == 0;
}

static bool load_scheme(const struct condition_site *site, const struct parameter *declared,
                        const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    return url_parse_scheme(site->arena, node->text, &out->text, err) || condition_blame(node, err);
}

static bool scheme_holds(const struct judging *judging, const struct test *test,
                         const struct value *value, bool *holds, struct error *err)
{
    (void)judging, (void)err;
    *holds =
        type_url_is_unknown(value) ? test->wide : str_equal(test->operand.text, value->url->scheme);
    return true;
}

bool type_load_host(const struct condition_site *site, const struct parameter *declared,
                    const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    return host_parse_pattern(site->arena, node->text, &out->text, err) ||
           condition_blame(node, err);
}

static bool host_holds(const struct judging *judging, const struct test *test,
                       const struct value *value, bool *holds, struct error *err)
{
    (void)judging, (void)err;
    *holds = type_url_is_unknown(value) ? test->wide
                                        : host_matches(test->operand.text, value->url->host);
    return true;
}

static bool load_port(const struct condition_site *site, const struct parameter *declared,
                      const struct node *node, union operand *out, struct error *err)
{
    (void)site, (void)declared;
    return node_int(node, 1, UINT16_MAX, &out->integer, err);
}

static bool port_holds(const struct judging *judging, const struct test *test,
                       const struct value *value, bool *holds, struct error *err)
{
    (void)judging, (void)err;
    *holds = type_url_is_unknown(value) ? test->wide : test->operand.integer == value->url->port;
    return true;
}

static bool parse_folder(struct arena *arena, const struct scope *scope, struct str text,
                         struct url_path *out, struct error *err)
{
    if (!scope_fill(arena, scope, text, &text, err) || !url_parse_path(arena, text, out, err))
        return false;
    if (out->exact.len > 1 && str_ends(out->exact, STR("/")))
        out->exact.len--;
    return true;
}

static bool load_path_under(const struct condition_site *site, const struct parameter *declared,
                            const struct node *node, union operand *out, struct error *err)
{
    (void)declared;
    if (str_has(node->text, '*'))
        return node_fail(node, err, "\"path_under\" takes no *; name the folder alone");
    if (scope_is_named(node->text))
        out->folder.source = node->text;
    return parse_folder(site->arena, &scope_example, node->text, &out->folder.path, err) ||
           condition_blame(node, err);
}

static bool path_under_holds(const struct judging *judging, const struct test *test,
                             const struct value *value, bool *holds, struct error *err)
{
    const struct str source = test->operand.folder.source;
    struct url_path folder = test->operand.folder.path;
    *holds = test->wide && type_url_is_unknown(value);
    if (type_url_is_unknown(value) || scope_lacks(judging->scope, source))
        return true;
    if (source.len > 0 && !parse_folder(judging->arena, judging->scope, source, &folder, err))
        return false;
    *holds = test->wide ? path_is_under(value->url->path.loose, folder.loose)
                        : path_is_under(value->url->path.exact, folder.exact);
    return true;
}

static struct url_use *find_use(const struct url_ports *ports, const struct parameter *declared)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->uses[i].declared == declared)
            return &ports->uses[i];
    return NULL;
}

static bool note_use(const struct condition_site *site, const struct node *map,
                     struct condition *condition, struct error *err)
{
    if (!site->ports)
        return true;
    struct url_use *use = find_use(site->ports, condition->declared);
    if (!use)
        use = ARENA_PUSH(site->arena, site->ports->uses, site->ports->count, err);
    if (!use)
        return false;
    use->declared = condition->declared;
    if (!site->in_unless && (node_get(map, "port") || (!site->negated && node_get(map, "is"))))
        use->names_port = true;
    else if (!site->in_unless && site->is_shared)
        use->lacks_port = true;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the declaration
bool type_url_ports_covered(const struct url_ports *ports, const struct value *value)
{
    if (ports->count == 0 || !value->present)
        return true;
    if (value->declared->type == &type_url) {
        const struct url_use *use = find_use(ports, value->declared);
        return !use || (use->names_port && !use->lacks_port) || value->url->has_default_port;
    }
    if (value_has_items(value))
        for (size_t i = 0; i < value->count; i++)
            if (!type_url_ports_covered(ports, &value->items[i]))
                return false;
    return true;
}

const struct type type_url = {
    .name = "url",
    .options = TYPE_TEXT_OPTIONS,
    .read = read_url,
    .tests =
        (const struct test_kind[]){
            {"scheme", TEST_TAKES_SCALARS, load_scheme, scheme_holds},
            {"host", TEST_TAKES_SCALARS, type_load_host, host_holds},
            {"port", TEST_TAKES_SCALARS, load_port, port_holds},
            {"path_under", TEST_TAKES_SCALARS, load_path_under, path_under_holds},
            {0},
        },
    .equal = equal_urls,
    .finish = note_use,
};
