#include "warden/policy/run/template.h"

#include "warden/policy/policy.h"
#include "warden/policy/scope.h"
#include "warden/policy/types/type.h"

#include <stdio.h>

static bool add_piece(struct arena *arena, struct template *template, struct template_piece piece,
                      struct error *err)
{
    if (piece.text.len == 0)
        return true;
    struct template_piece *added = ARENA_PUSH(arena, template->pieces, template->count, err);
    if (added)
        *added = piece;
    return added != NULL;
}

/* Takes the "${name}" that `rest` starts with. */
static bool take_reference(const struct parameter *parameters, const struct node *node,
                           struct str *rest, struct template_piece *out, struct error *err)
{
    const struct str start = *rest;
    struct node name = *node;
    if (!str_cut(str_skip(start, 2), '}', &name.text, rest))
        return node_fail(node, err, "a ${ is not closed; write $${ for those two characters");
    out->text = str_slice(start, 0, start.len - rest->len);
    out->parameter = parameter_field(parameters, name.text);
    out->kind = out->parameter ? TEMPLATE_PARAMETER : TEMPLATE_SCOPE;
    if (!out->parameter && !str_is_among(name.text, "agent session")) {
        node_fail_unknown(&name, "parameter", parameters->field_names, err);
        return fail(err, ERR_INVALID, "%s (write $${ for a plain ${)", err->text);
    }
    return true;
}

static bool split(struct arena *arena, const struct parameter *parameters, const struct node *node,
                  struct template *out, struct error *err)
{
    *out = (struct template){0};
    struct str rest = {0};
    if (!node_text(node, &rest, err))
        return false;
    while (rest.len > 0) {
        const size_t at = str_find(rest, STR("${"));
        struct template_piece piece = {.text = str_slice(rest, 0, at)};
        rest = str_skip(rest, at);
        if (!add_piece(arena, out, piece, err))
            return false;
        if (str_ends(piece.text, STR("$")))
            rest = str_skip(rest, 1);
        else if (rest.len > 0 && !(take_reference(parameters, node, &rest, &piece, err) &&
                                   add_piece(arena, out, piece, err)))
            return false;
    }
    return true;
}

static bool check_present(const struct template *template, const struct node *node,
                          struct error *err)
{
    for (size_t i = 0; i < template->count; i++) {
        const struct parameter *parameter = template->pieces[i].parameter;
        if (parameter && parameter_may_be_absent(parameter))
            return node_fail(node, err, "the parameter \"%.*s\" may be absent; give it a default",
                             STR_ARG(parameter->name));
    }
    return true;
}

bool template_load(struct arena *arena, const struct parameter *parameters, const struct node *node,
                   struct template *out, struct error *err)
{
    return split(arena, parameters, node, out, err) && check_present(out, node, err);
}

bool template_load_optional(struct arena *arena, const struct parameter *parameters,
                            const struct node *node, struct template *out, struct error *err)
{
    return split(arena, parameters, node, out, err) &&
           (template_sole_parameter(out) || check_present(out, node, err));
}

bool template_check_key(const struct node *key, struct error *err)
{
    return str_find(key->text, STR("${")) == key->text.len ||
           node_fail(key, err, "a key is fixed; only its value can have a parameter");
}

bool template_load_map(struct arena *arena, const struct parameter *parameters,
                       const struct node *map, struct template_map *out, struct error *err)
{
    *out = (struct template_map){0};
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (node, map) {
        struct template_entry *entry = ARENA_PUSH(arena, out->entries, out->count, err);
        if (!entry || !template_check_key(node->key, err) ||
            !template_load_optional(arena, parameters, node, &entry->value, err))
            return false;
        entry->key = node->key;
    }
    return true;
}

bool template_is_fixed(const struct template *template)
{
    for (size_t i = 0; i < template->count; i++)
        if (template->pieces[i].kind != TEMPLATE_TEXT)
            return false;
    return true;
}

const struct parameter *template_sole_parameter(const struct template *template)
{
    return template->count == 1 ? template->pieces[0].parameter : NULL;
}

const struct value *template_sole_value(const struct template *template,
                                        const struct value *parameters)
{
    const struct parameter *sole = template_sole_parameter(template);
    return sole ? value_inner(value_field(parameters, sole)) : NULL;
}

bool template_fill_piece(struct arena *arena, const struct template_piece *piece,
                         const struct value *parameters, const struct scope *scope, struct str *out,
                         struct error *err)
{
    *out = piece->text;
    if (piece->kind == TEMPLATE_TEXT)
        return true;
    if (piece->kind == TEMPLATE_SCOPE)
        return scope_fill(arena, scope, piece->text, out, err) ||
               fail(err, err->kind, "the tool %s", err->text);

    const struct value *value = value_inner(value_field(parameters, piece->parameter));
    *out = value->text;
    if (value->declared->type != &type_list && value->declared->type != &type_object)
        return !str_has(*out, '\0') || fail(err, ERR_INVALID, "%s must not have a NUL character",
                                            template_name(piece).text);
    CLEANUP(buf_release) struct buf json = buf_with_limit(ACTION_MAX_BYTES);
    value_put(&json, NULL, value);
    return arena_copy_buf(arena, &json, out, err);
}

bool template_fill(struct arena *arena, const struct template *template,
                   const struct value *parameters, const struct scope *scope, struct str *out,
                   struct error *err)
{
    CLEANUP(buf_release) struct buf filled = buf_with_limit(ACTION_MAX_BYTES);
    for (size_t i = 0; i < template->count; i++) {
        struct str text;
        if (!template_fill_piece(arena, &template->pieces[i], parameters, scope, &text, err))
            return false;
        buf_add(&filled, text);
    }
    return arena_copy_buf(arena, &filled, out, err);
}

bool template_is_listed(const struct template_piece *piece)
{
    if (piece->kind == TEMPLATE_PARAMETER)
        return piece->parameter->choice_count > 0;
    return piece->kind == TEMPLATE_TEXT || str_is(piece->text, "${agent}");
}

bool template_is_number(const struct template_piece *piece)
{
    return piece->parameter &&
           (piece->parameter->type == &type_integer || piece->parameter->type == &type_number);
}

struct template_name template_name(const struct template_piece *piece)
{
    struct template_name name;
    const struct str inner = str_slice(piece->text, 2, piece->text.len - 1);
    if (piece->parameter)
        snprintf(name.text, sizeof name.text, "the parameter \"%.*s\"", STR_ARG(inner));
    else
        snprintf(name.text, sizeof name.text, "the %.*s", STR_ARG(inner));
    return name;
}
