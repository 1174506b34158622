#include "warden/policy/stateful/config.h"

#include "warden/policy/stateful/mailbox_tool.h"
#include "warden/policy/stateful/quotas.h"
#include "warden/policy/yaml_member.h"

bool stateful_config_open(struct arena *arena, const struct rules *rules, const struct node *root,
                          struct stateful_config *out, struct error *err)
{
    *out = (struct stateful_config){.arena = arena, .rules = rules};
    if (!names_add(arena, &out->source_names, STR("task"), err) ||
        !names_add(arena, &out->source_names, STR("approved"), err))
        return false;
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

static bool load_marks(struct stateful_config *config, const struct node *map, struct str_list *out,
                       struct error *err)
{
    return marks_load(config->arena, node_get(map, "marks"), out, err) &&
           marks_add(config->arena, &config->marks, *out, err);
}

static bool load_trusted(struct stateful_config *config, const struct node *node, struct tool *tool,
                         struct error *err)
{
    static const struct str task = STR_INIT("task");
    const struct condition_site site = {config->arena, THEN_ALLOW, .sources = &config->sources,
                                        .source_names = {&task, 1}};
    if (!trusted_load(&site, node, tool->name, &tool->parameters, &tool->trusted, err))
        return false;
    for (size_t i = 0; i < tool->trusted.count; i++)
        if (!names_add_once(config->arena, &config->source_names, tool->trusted.items[i].source,
                            err))
            return false;
    return !node || names_add(config->arena, &config->trusted_tools, tool->name, err);
}

bool stateful_config_add_tool(struct stateful_config *config, const struct node *map,
                              struct tool *tool, struct error *err)
{
    tool->stateful = config;
    config->is_used |= tool->mailbox || node_get(map, "marks");
    return load_marks(config, map, &tool->marks, err) &&
           load_trusted(config, node_get(map, "trusted"), tool, err);
}

void stateful_config_add_agent(struct stateful_config *config, const struct node *map)
{
    config->is_used |= member_among(map, QUOTAS_KEYS) != NULL;
}

static bool load_sequence(struct stateful_config *config, const struct node *map,
                          const struct tool *tool, const struct rule *rule,
                          const struct sequence **out, struct error *err)
{
    if (!sequence_load(config->arena, config->rules, map, tool, rule, out, err))
        return false;
    if (!*out)
        return true;
    struct sequence *noted =
        ARENA_PUSH(config->arena, config->sequences, config->sequence_count, err);
    if (noted)
        *noted = **out;
    return noted != NULL;
}

/* A rule that gives no reason of its own tells the agent what it could not know. */
static bool explain(struct arena *arena, const struct rule_state_terms *terms, struct rule *rule,
                    struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(64 * KIB);
    buf_add(&text, rule->reason);
    marks_explain(&text, &terms->marked);
    if (terms->sequence)
        sequence_explain(&text, terms->sequence);
    if (terms->limit)
        limit_explain(&text, terms->limit);
    if (!arena_copy_buf(arena, &text, &rule->reason, err))
        return false;
    rule->need.reason = rule->reason;
    return true;
}

bool stateful_config_add_rule(struct stateful_config *config, const struct node *map,
                              const struct tool *tool, struct rule *rule, struct error *err)
{
    config->sources |= rule->sources;
    config->is_used |= rule->sources != 0;
    if (!member_among(map, RULE_STATE_TERMS_KEYS))
        return true;
    config->is_used = true;
    struct rule_state_terms *terms = ARENA_NEW(config->arena, struct rule_state_terms, 1, err);
    rule->state = terms;
    /* A watched rule sets no mark. */
    return terms &&
           (rule->is_watched ? marks_load(config->arena, node_get(map, "marks"), &terms->marks, err)
                             : load_marks(config, map, &terms->marks, err)) &&
           marks_load_test(config->arena, node_get(map, "marked"), &terms->marked, err) &&
           load_sequence(config, map, tool, rule, &terms->sequence, err) &&
           limit_load(config->arena, node_get(map, "over"), &tool->parameters, rule->then,
                      &terms->limit, err) &&
           (node_get(map, "reason") || rule->then == THEN_ALLOW ||
            explain(config->arena, terms, rule, err));
}

static bool check_is_set(const struct stateful_config *config, const struct node *name,
                         struct error *err)
{
    if (name->kind != NODE_SCALAR || str_list_has(config->marks, name->text))
        return true;
    const struct str near = str_closest(name->text, config->marks);
    if (near.len)
        return node_fail(name, err, "nothing sets the mark \"%.*s\"; did you mean \"%.*s\"?",
                         STR_ARG(name->text), STR_ARG(near));
    return node_fail(name, err,
                     "nothing sets the mark \"%.*s\"; give a tool or a rule marks: [%.*s]",
                     STR_ARG(name->text), STR_ARG(name->text));
}

/* A `marked` is a name, or a list or map of names and lists. */
static bool check_test(const struct stateful_config *config, const struct node *test,
                       struct error *err)
{
    if (test && !check_is_set(config, test, err))
        return false;
    NODE_EACH (part, test) {
        if (!check_is_set(config, part, err))
            return false;
        NODE_EACH (name, part)
            if (!check_is_set(config, name, err))
                return false;
    }
    return true;
}

bool stateful_config_close(struct stateful_config *config, const struct node *root,
                           struct error *err)
{
    if (!(config->sources & SOURCE_OUTPUT))
        config->trusted_tools = (struct names){0};
    NODE_EACH (life, node_get(root, "marks"))
        if (!check_is_set(config, life->key, err))
            return false;
    NODE_EACH (rule, node_get(root, "rules"))
        if (!check_test(config, node_get(rule, "marked"), err))
            return false;
    for (size_t i = 0; i < rules_tool_count(config->rules); i++)
        if (!mailbox_tool_check(config->rules, rules_tool_at(config->rules, i)->mailbox, err))
            return false;
    return true;
}

static int64_t mark_end(const struct stateful_config *config, const struct state_mark *mark)
{
    for (size_t i = 0; i < config->life_count; i++)
        if (str_equal(config->lives[i].name, mark->name))
            return mark->at + config->lives[i].span_ms;
    return INT64_MAX;
}

bool stateful_config_live_marks(const struct stateful_config *config,
                                const struct state_facts *facts, int64_t now_ms,
                                struct arena *arena, struct str_list *out, struct error *err)
{
    *out = (struct str_list){0};
    for (size_t i = 0; i < facts->mark_count; i++)
        if (now_ms < mark_end(config, &facts->marks[i]) &&
            !marks_add(arena, out, (struct str_list){&facts->marks[i].name, 1}, err))
            return false;
    return true;
}
