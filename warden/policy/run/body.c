#include "warden/policy/run/body.h"

struct body {
    const struct node *node;
    struct body *items;       /* of a list or a map */
    bool is_bare;             /* a number, true, false or null */
    struct template template; /* of any other scalar */
};

static bool is_bare(struct arena *arena, const struct node *scalar)
{
    const struct json *json = NULL;
    struct error not_json;
    return !scalar->quoted && json_parse(arena, scalar->text, 1, &json, &not_json);
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() has capped the depth
static bool load(struct arena *arena, const struct parameter *parameters, const struct node *node,
                 struct body *body, struct error *err)
{
    body->node = node;
    if (node->kind == NODE_SCALAR) {
        body->is_bare = is_bare(arena, node);
        return template_load_optional(arena, parameters, node, &body->template, err);
    }
    struct body *item = body->items = ARENA_NEW(arena, struct body, node->count, err);
    if (!item)
        return false;
    NODE_EACH (child, node)
        if ((node->kind == NODE_MAP && !template_check_key(child->key, err)) ||
            !load(arena, parameters, child, item++, err))
            return false;
    return true;
}

bool body_load(struct arena *arena, const struct parameter *parameters, const struct node *node,
               const struct body **out, struct error *err)
{
    struct body *body = ARENA_NEW(arena, struct body, 1, err);
    *out = body;
    if (!body || !load(arena, parameters, node, body, err))
        return false;
    return node->kind != NODE_SCALAR || template_sole_parameter(&body->template) ||
           node_fail(node, err,
                     "expected a map, a list or one parameter; write JSON without quotes around "
                     "it, as in {amount: '${amount}'}");
}

bool body_is_absent(const struct body *body, const struct value *parameters)
{
    const struct value *sole = body ? template_sole_value(&body->template, parameters) : NULL;
    return !body || (sole && !sole->present);
}

static bool put_scalar(struct arena *arena, struct buf *out, const struct body *body,
                       const struct value *parameters, const struct scope *scope, struct error *err)
{
    const struct value *sole = template_sole_value(&body->template, parameters);
    struct str text;
    if (body->is_bare)
        json_put_raw(out, NULL, body->node->text);
    else if (sole)
        value_put(out, NULL, sole);
    else if (template_fill(arena, &body->template, parameters, scope, &text, err))
        json_put_string(out, NULL, text);
    else
        return false;
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() has capped the depth
bool body_put(struct arena *arena, struct buf *out, const struct body *body,
              const struct value *parameters, const struct scope *scope, struct error *err)
{
    if (body->node->kind == NODE_SCALAR)
        return put_scalar(arena, out, body, parameters, scope, err);
    const bool is_map = body->node->kind == NODE_MAP;
    json_open(out, NULL, is_map ? '{' : '[');
    for (const struct body *item = body->items; item < body->items + body->node->count; item++) {
        if (body_is_absent(item, parameters))
            continue;
        if (is_map)
            json_put_key(out, item->node->key->text);
        if (!body_put(arena, out, item, parameters, scope, err))
            return false;
    }
    json_close(out, is_map ? '}' : ']');
    return true;
}
