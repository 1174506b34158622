#include "warden/policy/example.h"

#include "warden/policy/match.h"
#include "warden/policy/scope.h"

/* An allow rule has to cover all of an example; the others have their say once they match. */
static bool fires(struct arena *arena, const struct rule *rule, const struct scope *scope,
                  const struct value *parameters, bool *fired, struct error *err)
{
    struct match match;
    struct match_result result;
    if (!match_begin(arena, scope, parameters, NULL, &match, err) ||
        !match_rule(&match, rule, &result, err))
        return false;
    if (result.matches && match.code->assumed)
        return fail(err, ERR_INVALID,
                    "imports and calls are found in a sandbox, and loading starts none; try it "
                    "with `warden check`");
    *fired = rule->then == THEN_ALLOW ? match_all_covered(&match) : result.matches;
    return true;
}

static bool try_one(const struct node *example, bool should_fire, struct tool *const *tools,
                    size_t count, struct error *err)
{
    struct error misfit = {0};
    bool fitted = false;
    for (size_t i = 0; i < count; i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(REQUEST_ARENA_BYTES);
        const struct rule *rule = &tools[i]->rules[tools[i]->rule_count - 1];
        struct scope scope = scope_example;
        if (rule->agents.count > 0)
            scope.agent = rule->agents.items[0];
        struct value_reading reading = {.arena = &arena, .scope = &scope};
        struct value parameters = {.declared = &tools[i]->parameters};
        if (!literal_read(&reading, example, &parameters, i == 0 ? &misfit : err))
            continue;
        fitted = true;
        bool fired = false;
        if (!fires(&arena, rule, &scope, &parameters, &fired, err))
            return node_fail(example, err, "this example cannot be evaluated: %s", err->text);
        if (fired != should_fire)
            return node_fail(example, err,
                             "the rule \"%.*s\" %s this example of %.*s; mend the rule or the "
                             "example",
                             STR_ARG(rule->id), fired ? "matches" : "does not match",
                             STR_ARG(tools[i]->name));
    }
    return fitted || node_fail(example, err, "this example is no valid use of %.*s: %s",
                               STR_ARG(tools[0]->name), misfit.text);
}

bool example_try_all(const struct node *map, struct tool *const *tools, size_t count,
                     struct error *err)
{
    if (map && !node_expect_keys(map, "match no_match", err))
        return false;
    NODE_EACH (list, map) {
        if (!node_expect(list, NODE_LIST, err))
            return false;
        NODE_EACH (example, list)
            if (!node_expect(example, NODE_MAP, err) ||
                !try_one(example, str_is(list->key->text, "match"), tools, count, err))
                return false;
    }
    return true;
}
