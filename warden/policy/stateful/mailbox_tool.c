#include "warden/policy/stateful/mailbox_tool.h"

#include "common/text.h"
#include "warden/policy/rules.h"
#include "warden/policy/run/kind.h"

enum { NAME_SHOWN_BYTES = 64 };

bool mailbox_tool_load(struct arena *arena, const struct parameter *parameters,
                       const struct node *run, const struct mailbox_tool **out, struct error *err)
{
    const struct node *kind = run && run->kind == NODE_MAP ? node_get(run, "kind") : NULL;
    if (!kind || !str_is_among(kind->text, "message inbox"))
        return true;
    struct mailbox_tool *tool = ARENA_NEW(arena, struct mailbox_tool, 1, err);
    *out = tool;
    if (!tool)
        return false;
    *tool = (struct mailbox_tool){str_is(kind->text, "inbox") ? MAILBOX_READ : MAILBOX_SEND,
                                  .node = run};
    if (tool->kind == MAILBOX_READ)
        return node_expect_keys(run, "kind", err);
    return node_expect_keys(run, "kind to text", err) &&
           kind_require_template(arena, parameters, run, "to", &tool->to, err) &&
           kind_require_template(arena, parameters, run, "text", &tool->text, err);
}

static bool has_inbox(const struct rules *rules, const struct agent *agent)
{
    for (size_t i = 0; agent && i < agent->tools.count; i++) {
        const struct mailbox_tool *tool = rules_tool(rules, agent->tools.items[i])->mailbox;
        if (tool && tool->kind == MAILBOX_READ)
            return true;
    }
    return false;
}

bool mailbox_tool_check(const struct rules *rules, const struct mailbox_tool *tool,
                        struct error *err)
{
    if (!tool || tool->kind != MAILBOX_SEND)
        return true;
    const struct node *to = node_get(tool->node, "to");
    const bool is_fixed = template_is_fixed(&tool->to);
    if (is_fixed && !rules_agent(rules, to->text))
        return node_fail_unknown(to, "agent", rules_agent_names(rules), err);
    for (size_t i = 0; i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        if ((!is_fixed || str_equal(agent->name, to->text)) && has_inbox(rules, agent))
            return true;
    }
    return node_fail(to, err,
                     "nobody could read these messages; give the recipient a tool with "
                     "run: {kind: inbox}");
}

bool mailbox_tool_fill(struct arena *arena, const struct rules *rules,
                       const struct mailbox_tool *tool, const struct value *parameters,
                       const struct scope *scope, struct mailbox_action *out, struct error *err)
{
    *out = (struct mailbox_action){.kind = tool->kind};
    if (tool->kind == MAILBOX_READ)
        return true;
    if (!template_fill(arena, &tool->to, parameters, scope, &out->to, err) ||
        !template_fill(arena, &tool->text, parameters, scope, &out->text, err))
        return false;
    if (!has_inbox(rules, rules_agent(rules, out->to)))
        return fail(err, ERR_INVALID, "no agent named \"%.*s\" reads messages",
                    STR_ARG(text_prefix(out->to, NAME_SHOWN_BYTES)));
    return (out->text.len <= MAILBOX_TEXT_BYTES && !str_has(out->text, '\0')) ||
           fail(err, ERR_INVALID, "a message is at most %zu KiB of text, without NUL",
                MAILBOX_TEXT_BYTES / KIB);
}

bool mailbox_tool_put(struct arena *arena, struct buf *out, const struct rules *rules,
                      const struct mailbox_tool *tool, const struct value *parameters,
                      const struct scope *scope, struct error *err)
{
    struct mailbox_action mailbox;
    if (!mailbox_tool_fill(arena, rules, tool, parameters, scope, &mailbox, err))
        return false;
    json_open(out, "run", '{');
    json_put_text(out, "kind", mailbox.kind == MAILBOX_SEND ? "message" : "inbox");
    if (mailbox.kind == MAILBOX_SEND) {
        json_put_string(out, "to", mailbox.to);
        json_put_string(out, "text", mailbox.text);
    }
    json_close(out, '}');
    return true;
}
