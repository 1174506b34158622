#include "warden/policy/parameter_limits.h"

#include "warden/policy/scope.h"
#include "warden/policy/syntax/ecma.h"
#include "warden/policy/types/type.h"

static bool load_bound(struct arena *arena, const struct node *node, const struct decimal **out,
                       struct error *err)
{
    if (!node)
        return true;
    struct decimal *bound = ARENA_NEW(arena, struct decimal, 1, err);
    *out = bound;
    return bound && node_expect(node, NODE_SCALAR, err) &&
           (decimal_parse(arena, node->text, bound, err) || condition_blame(node, err));
}

static bool load_bounds(struct arena *arena, const struct node *map, struct parameter *out,
                        struct parameter_extra *extra, struct error *err)
{
    const struct node *step = node_get(map, "multiple_of");
    if (!load_bound(arena, node_get(map, "min"), &out->min, err) ||
        !load_bound(arena, node_get(map, "max"), &out->max, err) ||
        !load_bound(arena, node_get(map, "above"), &extra->above, err) ||
        !load_bound(arena, node_get(map, "below"), &extra->below, err) ||
        !load_bound(arena, step, &extra->multiple_of, err))
        return false;
    if (out->min && out->max && decimal_compare(out->min, out->max) > 0)
        return node_fail(node_get(map, "min"), err, "min is above max, so nothing fits; swap them");
    return !step || decimal_is_step(extra->multiple_of) ||
           node_fail(step, err, "expected a number above 0, with %d digits at most",
                     DECIMAL_STEP_DIGITS);
}

bool parameter_limits_load_ecma(struct arena *arena, const struct node *node, struct pattern *out,
                                struct error *err)
{
    if (!node)
        return true;
    return node_text(node, &out->source, err) &&
           (ecma_compile(arena, out->source, &out->compiled, err) || node_blame(node, err));
}

bool parameter_limits_load(struct arena *arena, const struct node *map, struct parameter *out,
                           struct parameter_extra *extra, struct error *err)
{
    const struct node *pattern = node_get(map, "pattern"), *base = node_get(map, "base");
    out->has_max_length = node_get(map, "max_length") != NULL;
    if (!load_bounds(arena, map, out, extra, err) ||
        !node_int(node_get(map, "min_length"), 0, INT32_MAX, &out->min_length, err) ||
        !node_int(node_get(map, "max_length"), 0, INT32_MAX, &out->max_length, err) ||
        !node_bool(node_get(map, "unique"), &out->unique, err) ||
        !parameter_limits_load_ecma(arena, node_get(map, "ecma_pattern"), &extra->ecma_pattern,
                                    err) ||
        !node_text(pattern, &out->pattern_source, err) || !node_text(base, &out->base, err))
        return false;
    if (out->has_max_length && out->min_length > out->max_length)
        return node_fail(node_get(map, "min_length"), err,
                         "min_length is above max_length, so nothing fits; swap them");
    struct str example;
    if (base && !scope_fill_path(arena, &scope_example, out->base, &example, err))
        return condition_blame(base, err);
    return !pattern ||
           type_load_regex(arena, pattern, pattern->text, REGEX_WHOLE, &out->pattern, err);
}

bool parameter_limits_load_choices(struct arena *arena, const struct node *list,
                                   struct parameter *out, struct error *err)
{
    if (!list)
        return true;
    if (list->kind != NODE_LIST || list->count == 0)
        return node_fail(list, err, "expected a list of the values that may occur, as in [a, b]");
    struct literal *choices = ARENA_NEW(arena, struct literal, list->count, err);
    /* Choices are held to the rest of the declaration, but not to one another. */
    struct parameter *without_choices = ARENA_NEW(arena, struct parameter, 1, err);
    if (!choices || !without_choices)
        return false;
    *without_choices = *out;
    out->choices = choices;
    NODE_EACH (node, list)
        if (!literal_load(arena, without_choices, node, &choices[out->choice_count++], err))
            return false;
    return true;
}
