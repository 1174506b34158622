#include "warden/policy/stateful/field.h"

bool field_load(const struct parameter *parameters, const struct node *node, struct str name,
                struct field *out, struct error *err)
{
    if (!node_expect(node, NODE_SCALAR, err))
        return false;
    *out = (struct field){.name = name, .leaf = parameters};
    for (bool more = true; more;) {
        struct node step = *node;
        step.text = name;
        more = !parameter_field(out->leaf, name) && str_cut(name, '.', &step.text, &name);
        const struct parameter *next = parameter_field(out->leaf, step.text);
        if (!next)
            return node_fail_unknown(&step, "parameter", out->leaf->field_names, err);
        out->may_be_absent |= parameter_may_be_absent(next);
        for (; next->type == &type_list; next = next->items)
            out->is_many = true;
        out->leaf = next;
    }
    return out->leaf->type != &type_object ||
           node_fail(node, err, "this is an object; name one of its fields, as in %.*s.FIELD",
                     STR_ARG(out->name));
}

// NOLINTNEXTLINE(misc-no-recursion): the declaration bounds it
static bool collect(struct arena *arena, const struct parameter *leaf, const struct value *value,
                    struct field_values *out, struct error *err)
{
    const struct type *type = value->declared->type;
    if (!value->present)
        return true;
    for (size_t i = 0; (type == &type_list || type == &type_object) && i < value->count; i++)
        if (!collect(arena, leaf, &value->items[i], out, err))
            return false;
    if (value->declared != leaf)
        return true;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers
    const struct value **added = ARENA_PUSH(arena, out->items, out->count, err);
    if (added)
        *added = value;
    return added != NULL;
}

bool field_values(struct arena *arena, const struct field *field, const struct value *parameters,
                  struct field_values *out, struct error *err)
{
    *out = (struct field_values){0};
    return collect(arena, field->leaf, parameters, out, err);
}
