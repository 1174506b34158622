/* Regular expressions that an agent can make run away. */
#include "common/text.h"
#include "warden/policy/lint/lint.h"
#include "warden/policy/lint/redos.h"
#include "warden/policy/scope.h"
#include "warden/policy/yaml_member.h"

enum { SHOWN_BYTES = 40 };

/* `given` is a pattern or a list of them. */
static bool check_each(struct lint *lint, const struct node *given, enum regex_mode mode,
                       int64_t max_length, struct error *err)
{
    ONE_OR_EACH (node, given) {
        if (node->kind != NODE_SCALAR)
            break;
        CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
        struct str source = node->text;
        struct redos found;
        if ((scope_is_named(source) && !scope_fill(&arena, &scope_example, source, &source, err)) ||
            !redos_find(&arena, source, mode, max_length ? (size_t)max_length : SIZE_MAX, &found,
                        err))
            return node_blame(node, err);
        if (found.count > 0 &&
            !lint_warn(lint, node, "runaway", err,
                       "this pattern runs away, and cannot be evaluated, on a text with %zu times "
                       "\"%.*s\"%s%.*s%s; let no two repetitions take the same text",
                       found.count, STR_ARG(text_prefix(found.piece, SHOWN_BYTES)),
                       found.lead.len ? " after \"" : "",
                       STR_ARG(text_prefix(found.lead, SHOWN_BYTES)), found.lead.len ? "\"" : ""))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool check_condition(struct lint *lint, const struct parameter *declared,
                            const struct node *map, struct error *err)
{
    NODE_EACH (node, map) {
        const struct str key = node->key->text;
        const struct parameter *inner = parameter_field(declared, key);
        if (!inner && str_is_among(key, "any every"))
            inner = declared->items;
        else if (!inner && str_is_among(key, "not redirects"))
            inner = declared;
        if (inner
                ? !check_condition(lint, inner, node, err)
                : str_is_among(key, "matches contains") &&
                      !check_each(lint, node, str_is(key, "matches") ? REGEX_WHOLE : REGEX_ANYWHERE,
                                  declared->max_length, err))
            return false;
    }
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): node_load() caps the depth
static bool check_declaration(struct lint *lint, const struct node *map, struct error *err)
{
    int64_t max_length = 0;
    NODE_EACH (field, node_get(map, "fields"))
        if (!check_declaration(lint, field, err))
            return false;
    return !map || (node_int(node_get(map, "max_length"), 0, INT64_MAX, &max_length, err) &&
                    check_each(lint, node_get(map, "pattern"), REGEX_WHOLE, max_length, err) &&
                    check_declaration(lint, node_get(map, "items"), err));
}

bool lint_patterns(struct lint *lint, const struct tool *tool, const struct node *declaration,
                   struct error *err)
{
    NODE_EACH (parameter, node_get(declaration, "parameters"))
        if (!check_declaration(lint, parameter, err))
            return false;
    tool = tool->watching ? tool->watching : tool;
    for (size_t i = 0; i < tool->rule_count; i++) {
        const struct rule *rule = &tool->rules[i];
        if (!check_condition(lint, &tool->parameters, rule->when.node, err))
            return false;
        for (size_t k = 0; k < rule->unless_count; k++)
            if (!check_condition(lint, &tool->parameters, rule->unless[k].node, err))
                return false;
    }
    return check_each(lint, node_get(declaration, "mask"), REGEX_MASK, 0, err);
}
