#include "warden/policy/stateful/sequence.h"

#include "common/clock.h"
#include "warden/policy/yaml_member.h"

static bool load_same(struct arena *arena, const struct node *node, const struct tool *tool,
                      const struct tool *earlier, struct sequence *sequence, struct error *err)
{
    if (!node_texts(arena, node, &sequence->same, err))
        return false;
    ONE_OR_EACH (item, node) {
        const struct parameter *own = parameter_field(&tool->parameters, item->text);
        const struct parameter *other = parameter_field(&earlier->parameters, item->text);
        if (!own)
            return node_fail_unknown(item, "parameter", tool->parameters.field_names, err);
        if (!other || other->type != own->type)
            return node_fail(item, err, "%.*s has no parameter of this name and of type %s",
                             STR_ARG(earlier->name), own->type->name);
    }
    return true;
}

static bool check_earlier(const struct rules *rules, const struct node *name,
                          const struct tool *earlier, const struct rule *rule, struct error *err)
{
    if (!earlier->run && !earlier->mailbox)
        return node_fail(name, err,
                         "%.*s has no \"run\", so the warden never learns whether it succeeded; "
                         "give it one",
                         STR_ARG(earlier->name));
    for (size_t i = 0; i < rule->agents.count; i++)
        if (!agent_has_tool(rules_agent(rules, rule->agents.items[i]), earlier))
            return node_fail(name, err,
                             "the agent \"%.*s\" can never run %.*s; add it to its tools",
                             STR_ARG(rule->agents.items[i]), STR_ARG(earlier->name));
    return true;
}

/* Agents share no runs. A tool that no agent has is left to lint. */
static bool check_both(const struct rules *rules, const struct node *name, const struct tool *tool,
                       const struct tool *earlier, struct error *err)
{
    bool is_used = false;
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        if (!agent_has_tool(agent, tool))
            continue;
        if (agent_has_tool(agent, earlier))
            return true;
        is_used = true;
    }
    return !is_used ||
           node_fail(name, err,
                     "no agent that has %.*s can run %.*s, and another's runs do not count; add it "
                     "to the agent's tools",
                     STR_ARG(tool->name), STR_ARG(earlier->name));
}

/* An agent can always start a session in which nothing has succeeded. That must gain it nothing. */
static bool check_then(const struct node *after, const struct node *until, enum then then,
                       struct error *err)
{
    if (after && until)
        return node_fail(until->key, err,
                         "a rule has \"after\" or \"until\"; make two rules of it");
    if (after && then == THEN_DENY)
        return node_fail(after->key, err,
                         "a new session would get round this; give the tool marks, and deny "
                         "what is \"marked\"");
    if (until && then == THEN_ALLOW)
        return node_fail(until->key, err,
                         "a new session would get round this; give the tool marks, and allow "
                         "with marked: {none: ...}");
    return true;
}

bool sequence_load(struct arena *arena, const struct rules *rules, const struct node *map,
                   const struct tool *tool, const struct rule *rule, const struct sequence **out,
                   struct error *err)
{
    const struct node *after = node_get(map, "after"), *until = node_get(map, "until");
    const struct node *node = after ? after : until, *name = node;
    if (!node)
        return true;
    struct sequence *sequence = ARENA_NEW(arena, struct sequence, 1, err);
    *out = sequence;
    if (!sequence || !check_then(after, until, rule->then, err))
        return false;
    const bool is_long = node->kind == NODE_MAP;
    if (is_long && !(node_expect_keys(node, "tool within same", err) &&
                     node_require(node, "tool", &name, err)))
        return false;
    const struct tool *earlier = rules_require_tool(rules, name, err);
    if (!earlier || !check_earlier(rules, name, earlier, rule, err) ||
        !check_both(rules, name, tool, earlier, err))
        return false;
    *sequence = (struct sequence){.tool = earlier->name, .is_until = until != NULL};
    if (!is_long)
        return true;
    const struct node *within = node_get(node, "within");
    if (!node_duration(within, &sequence->within_ms, err))
        return false;
    if (sequence->within_ms > STATE_KEPT_MS)
        return node_fail(within, err, "a run is remembered for %s at most",
                         clock_format_span(STATE_KEPT_MS).text);
    return load_same(arena, node_get(node, "same"), tool, earlier, sequence, err);
}

bool sequence_key(const struct sequence *sequence, const struct state_owner *owner,
                  const struct value *parameters, struct digest *out, struct error *err)
{
    CLEANUP(buf_release) struct buf same = buf_with_limit(ACTION_MAX_BYTES);
    for (size_t i = 0; i < sequence->same.count; i++) {
        const struct str name = sequence->same.items[i];
        const struct value *value =
            value_field(parameters, parameter_field(parameters->declared, name));
        if (!value_refuse_twin(value, err))
            return false;
        json_put_string(&same, NULL, name);
        if (value->present)
            value_put(&same, NULL, value);
        else
            json_put_null(&same, NULL);
    }
    struct str text;
    if (!buf_finish(&same, &text, err))
        return false;
    *out = DIGEST_OF_LINES(STR("order"), owner->agent, owner->session, sequence->tool, text);
    return true;
}

bool sequence_holds(const struct sequence *sequence, const struct last_run *last, int64_t now_ms)
{
    const bool is_done =
        last->succeeded && now_ms - last->at < (sequence->within_ms ?: STATE_KEPT_MS);
    return is_done != sequence->is_until;
}

void sequence_explain(struct buf *out, const struct sequence *sequence)
{
    if (!sequence->is_until)
        return;
    buf_printf(out, " First %.*s has to succeed in this session", STR_ARG(sequence->tool));
    for (size_t i = 0; i < sequence->same.count; i++)
        buf_printf(out, "%s \"%.*s\"", i ? " and" : " with the same",
                   STR_ARG(sequence->same.items[i]));
    if (sequence->within_ms)
        buf_printf(out, ", at most %s before", clock_format_span(sequence->within_ms).text);
    buf_add_byte(out, '.');
}
