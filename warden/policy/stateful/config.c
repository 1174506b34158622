#include "warden/policy/stateful/config.h"

#include "warden/policy/stateful/mailbox_tool.h"
#include "warden/policy/stateful/quotas.h"
#include "warden/policy/yaml_member.h"

bool stateful_config_open(struct arena *arena, const struct rules *rules, const struct node *root,
                          struct stateful_config *out, struct error *err)
{
    *out = (struct stateful_config){.arena = arena, .rules = rules};
    const struct node *map = node_get(root, "marks");
    if (map && !node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (node, map) {
        struct mark_life *life = ARENA_PUSH(arena, out->lives, out->life_count, err);
        if (!life || !marks_load_life(node, life, err))
            return false;
    }
    return true;
}

static bool load_marks(struct stateful_config *stateful, const struct node *map,
                       struct str_list *out, struct error *err)
{
    return marks_load(stateful->arena, node_get(map, "marks"), out, err) &&
           marks_add(stateful->arena, &stateful->marks, *out, err);
}

bool stateful_config_add_tool(struct stateful_config *stateful, const struct node *map,
                              struct tool *tool, struct error *err)
{
    tool->stateful = stateful;
    stateful->is_used |= tool->post || node_get(map, "marks");
    return load_marks(stateful, map, &tool->marks, err);
}

void stateful_config_add_agent(struct stateful_config *stateful, const struct node *map)
{
    stateful->is_used |= member_among(map, QUOTAS_KEYS) != NULL;
}

static bool load_order(struct stateful_config *stateful, const struct node *map,
                       const struct tool *tool, const struct rule *rule,
                       const struct sequence **out, struct error *err)
{
    if (!sequence_load(stateful->arena, stateful->rules, map, tool, rule, out, err))
        return false;
    if (!*out)
        return true;
    struct sequence *noted =
        ARENA_PUSH(stateful->arena, stateful->orders, stateful->order_count, err);
    if (noted)
        *noted = **out;
    return noted != NULL;
}

/* A rule that gives no reason of its own tells the agent what it could not know. */
static bool explain(struct arena *arena, const struct rule_state_terms *memory, struct rule *rule,
                    struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(64 * KIB);
    buf_add(&text, rule->reason);
    marks_explain(&text, &memory->marked);
    if (memory->order)
        sequence_explain(&text, memory->order);
    if (memory->limit)
        limit_explain(&text, memory->limit);
    if (!arena_copy_buf(arena, &text, &rule->reason, err))
        return false;
    rule->need.reason = rule->reason;
    return true;
}

bool stateful_config_add_rule(struct stateful_config *stateful, const struct node *map,
                              const struct tool *tool, struct rule *rule, struct error *err)
{
    if (!member_among(map, RULE_STATE_TERMS_KEYS))
        return true;
    stateful->is_used = true;
    struct rule_state_terms *memory = ARENA_NEW(stateful->arena, struct rule_state_terms, 1, err);
    rule->memory = memory;
    /* A watched rule sets no mark. */
    return memory &&
           (rule->is_watched
                ? marks_load(stateful->arena, node_get(map, "marks"), &memory->marks, err)
                : load_marks(stateful, map, &memory->marks, err)) &&
           marks_load_test(stateful->arena, node_get(map, "marked"), &memory->marked, err) &&
           load_order(stateful, map, tool, rule, &memory->order, err) &&
           limit_load(stateful->arena, node_get(map, "over"), &tool->parameters, rule->then,
                      &memory->limit, err) &&
           (node_get(map, "reason") || rule->then == THEN_ALLOW ||
            explain(stateful->arena, memory, rule, err));
}

static bool check_is_set(const struct stateful_config *stateful, const struct node *name,
                         struct error *err)
{
    if (name->kind != NODE_SCALAR || str_list_has(stateful->marks, name->text))
        return true;
    const struct str near = str_closest(name->text, stateful->marks);
    if (near.len)
        return node_fail(name, err, "nothing sets the mark \"%.*s\"; did you mean \"%.*s\"?",
                         STR_ARG(name->text), STR_ARG(near));
    return node_fail(name, err,
                     "nothing sets the mark \"%.*s\"; give a tool or a rule marks: [%.*s]",
                     STR_ARG(name->text), STR_ARG(name->text));
}

/* A `marked` is a name, or a list or map of names and lists. */
static bool check_test(const struct stateful_config *stateful, const struct node *test,
                       struct error *err)
{
    if (test && !check_is_set(stateful, test, err))
        return false;
    NODE_EACH (part, test) {
        if (!check_is_set(stateful, part, err))
            return false;
        NODE_EACH (name, part)
            if (!check_is_set(stateful, name, err))
                return false;
    }
    return true;
}

bool stateful_config_close(const struct stateful_config *stateful, const struct node *root,
                           struct error *err)
{
    NODE_EACH (life, node_get(root, "marks"))
        if (!check_is_set(stateful, life->key, err))
            return false;
    NODE_EACH (rule, node_get(root, "rules"))
        if (!check_test(stateful, node_get(rule, "marked"), err))
            return false;
    for (size_t i = 0; i < rules_tool_count(stateful->rules); i++)
        if (!mailbox_tool_check(stateful->rules, rules_tool_at(stateful->rules, i)->post, err))
            return false;
    return true;
}

static int64_t mark_end(const struct stateful_config *stateful, const struct state_mark *mark)
{
    for (size_t i = 0; i < stateful->life_count; i++)
        if (str_equal(stateful->lives[i].name, mark->name))
            return mark->at + stateful->lives[i].span_ms;
    return INT64_MAX;
}

bool stateful_config_live_marks(const struct stateful_config *stateful,
                                const struct state_query_facts *facts, int64_t now_ms,
                                struct arena *arena, struct str_list *out, struct error *err)
{
    *out = (struct str_list){0};
    for (size_t i = 0; i < facts->mark_count; i++)
        if (now_ms < mark_end(stateful, &facts->marks[i]) &&
            !marks_add(arena, out, (struct str_list){&facts->marks[i].name, 1}, err))
            return false;
    return true;
}
