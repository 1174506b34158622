#include "warden/authoring/proposal.h"

#include "warden/authoring/yaml_write.h"
#include "warden/policy/names.h"
#include "warden/policy/yaml_member.h"

enum { SEEDS_MAX = 16, ID_STEM_BYTES = 120 };

struct builder {
    struct arena *arena;
    const struct rules *rules;
    const struct tool_stats *use;
    struct proposal *proposal;
    struct generalization *general;
    struct task_pattern pattern; /* in place of that, unless it is zeroed */
    struct str_list constrained; /* the parameters that the generalization names */
    struct names agents;         /* whose prompts it holds */
    struct error *err;
};

static bool note_name(const struct builder *b, struct names *names, struct str name)
{
    return names_add_once(b->arena, names, name, b->err);
}

static bool note_parameters(const struct builder *b, struct names *names, struct clause clause)
{
    for (size_t i = 0; i < clause.count; i++)
        if (!note_name(b, names, clause.conditions[i]->declared->name))
            return false;
    return true;
}

/* What is the reason for asking must not be left open, and neither must code. */
static bool make_generalization(struct builder *b)
{
    const struct tool *tool = b->use->tool;
    struct names guarded = {0};
    for (size_t i = 0; i < tool->rule_count; i++) {
        const struct rule *rule = &tool->rules[i];
        if (rule->then != THEN_ASK)
            continue;
        if (!note_parameters(b, &guarded, rule->when))
            return false;
        for (size_t k = 0; k < rule->unless_count; k++)
            if (!note_parameters(b, &guarded, rule->unless[k]))
                return false;
    }
    return generalization_new(b->arena, &tool->parameters, b->use->samples,
                              b->use->runs_code ? tool->parameters.field_names
                                                : names_list(guarded),
                              &b->general, b->err);
}

/* Returns how many samples the generalization then holds, and marks them. */
static int64_t grow(const struct builder *b, size_t axis, size_t seed, bool *held)
{
    const struct samples samples = b->use->samples;
    generalization_clear(b->general, axis);
    generalization_take(b->general, &samples.items[seed], b->use->barred);
    if (!generalization_holds(b->general, &samples.items[seed]))
        return 0;
    for (size_t i = 0; i < samples.count; i++)
        generalization_take(b->general, &samples.items[i], b->use->barred);
    int64_t count = 0;
    for (size_t i = 0; i < samples.count; i++) {
        const bool holds = generalization_holds(b->general, &samples.items[i]);
        count += holds;
        held[i] |= holds;
    }
    return count;
}

/* Grows a generalization along each axis, from samples that no earlier one held, and keeps the
 * fullest. */
static bool search(struct builder *b, int64_t *most)
{
    const size_t count = b->use->samples.count;
    size_t best_axis = 0, best_seed = 0;
    bool *held = NULL;
    for (size_t axis = 0; axis < generalization_axis_count(b->general); axis++) {
        if (!(held = ARENA_NEW(b->arena, bool, count, b->err)))
            return false;
        for (size_t seed = 0, tried = 0; seed < count && tried < SEEDS_MAX; seed++) {
            const int64_t size = held[seed] ? 0 : grow(b, axis, seed, held);
            tried += size > 0;
            if (size > *most) {
                *most = size;
                best_axis = axis;
                best_seed = seed;
            }
        }
    }
    if (*most > 0)
        grow(b, best_axis, best_seed, held);
    return true;
}

static bool note_asking(const struct builder *b, const struct rule *rule)
{
    struct proposal *proposal = b->proposal;
    for (size_t i = 0; i < proposal->asking_count; i++)
        if (proposal->asking[i] == rule)
            return true;
    const struct rule **added = // NOLINTNEXTLINE(bugprone-sizeof-expression): they are pointers
        ARENA_PUSH(b->arena, proposal->asking, proposal->asking_count, b->err);
    if (added)
        *added = rule;
    return added != NULL;
}

static bool note_prompt(struct builder *b, const struct rule_stats_prompt *prompt)
{
    for (size_t k = 0; k < prompt->rule_count; k++)
        if (!note_asking(b, prompt->rules[k]))
            return false;
    return note_name(b, &b->agents, prompt->agent);
}

static bool note_prompts(struct builder *b)
{
    for (size_t i = 0; i < b->use->samples.count; i++)
        if (generalization_holds(b->general, &b->use->samples.items[i]) &&
            !note_prompt(b, &b->use->prompts[i]))
            return false;
    return true;
}

static bool is_taken(const struct builder *b, struct str id)
{
    NODE_EACH (rule, node_get(rules_tree(b->rules), "rules"))
        if (str_equal(node_get(rule, "id")->text, id))
            return true;
    return false;
}

static bool new_id(const struct builder *b, struct str first, struct str second, const char *last,
                   struct str *out)
{
    struct str stem;
    if (!arena_printf(b->arena, &stem, b->err, "%.*s/%.*s%s", STR_ARG(first), STR_ARG(second),
                      last))
        return false;
    *out = stem = str_slice(stem, 0, ID_STEM_BYTES);
    for (int number = 2; is_taken(b, *out); number++)
        if (!arena_printf(b->arena, out, b->err, "%.*s-%d", STR_ARG(stem), number))
            return false;
    return true;
}

static void open_rule(struct buf *out, const struct builder *b, struct str id, struct names agents)
{
    buf_add_text(out, "  - id: ");
    yaml_add_text(out, id);
    buf_add_text(out, "\n    tool: ");
    yaml_add_text(out, b->use->tool->name);
    if (agents.count > 0) {
        buf_add_text(out, "\n    agent: ");
        yaml_add_texts(out, names_list(agents));
    }
    buf_add_byte(out, '\n');
}

static void add_key(struct buf *out, int indent, struct str key)
{
    buf_printf(out, "%*s", indent, "");
    yaml_add_text(out, key);
    buf_add_text(out, ": ");
}

static void copy_members(struct buf *out, int indent, const struct node *map, const char *but)
{
    NODE_EACH (member, map) {
        if (str_is_among(member->key->text, but))
            continue;
        add_key(out, indent, member->key->text);
        yaml_add_node(out, member);
        buf_add_byte(out, '\n');
    }
}

static void add_generalization(struct buf *out, const struct builder *b, int indent)
{
    for (size_t i = 0; i < b->constrained.count; i++) {
        add_key(out, i == 0 ? 0 : indent, b->constrained.items[i]);
        const struct parameter *all = &b->use->tool->parameters;
        if (b->pattern.vouched)
            buf_add_text(
                out, task_pattern_condition(
                         b->pattern,
                         (size_t)(parameter_field(all, b->constrained.items[i]) - all->fields)));
        else
            generalization_write(out, b->general, b->constrained.items[i]);
        buf_add_byte(out, '\n');
    }
}

static void add_exceptions(struct buf *out, const struct builder *b, const struct rule *rule)
{
    buf_add_text(out, "    unless:\n      ");
    for (size_t i = 0; i < rule->unless_count; i++) {
        buf_add_text(out, "- ");
        yaml_add_node(out, rule->unless[i].node);
        buf_add_text(out, "\n      ");
    }
    buf_add_text(out, rule->unless_count ? "- " : "");
    add_generalization(out, b, rule->unless_count ? 8 : 6);
}

/* The agents that a rule binds for this tool: all, and those whose prompts gave no evidence. */
static bool find_agents(const struct builder *b, const struct rule *rule, struct names *all,
                        struct names *others)
{
    for (size_t i = 0; i < rules_agent_count(b->rules); i++) {
        const struct agent *agent = rules_agent_at(b->rules, i);
        if (!agent_has_tool(agent, b->use->tool) ||
            (rule->agents.count > 0 && !str_list_has(rule->agents, agent->name)))
            continue;
        if (!note_name(b, all, agent->name) || (!str_list_has(names_list(b->agents), agent->name) &&
                                                !note_name(b, others, agent->name)))
            return false;
    }
    return true;
}

static bool add_asking(struct buf *out, const struct builder *b, const struct rule *rule)
{
    const struct str tool = b->use->tool->name;
    struct names all = {0}, others = {0};
    struct str id = rule->id;
    if (!find_agents(b, rule, &all, &others) ||
        (node_get(rule->node, "tool")->count > 1 && !new_id(b, rule->id, tool, "", &id)))
        return false;
    open_rule(out, b, id, rule->agents.count > 0 ? all : (struct names){0});
    copy_members(out, 4, rule->node, "id tool agent examples unless");
    add_exceptions(out, b, rule);
    if (others.count == 0)
        return true;
    if (!new_id(b, rule->id, tool, "/others", &id))
        return false;
    open_rule(out, b, id, others);
    copy_members(out, 4, rule->node, "id tool agent examples");
    return true;
}

static bool write_rules(const struct builder *b)
{
    struct proposal *proposal = b->proposal;
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    bool alerts = false;
    for (size_t i = 0; i < proposal->asking_count; i++) {
        const struct rule *rule = proposal->asking[i];
        if (!add_asking(&out, b, rule))
            return false;
        alerts |= rule->alert;
    }
    struct str id;
    if (!new_id(b, STR("approved"), b->use->tool->name, "", &id))
        return false;
    open_rule(&out, b, id, b->agents);
    buf_printf(&out, "    then: allow\n%s    when:\n      ", alerts ? "    alert: true\n" : "");
    add_generalization(&out, b, 6);
    return arena_copy_buf(b->arena, &out, &proposal->rules, b->err);
}

static bool propose_pattern(struct builder *b, struct task_pattern pattern)
{
    const struct str_list all = b->use->tool->parameters.field_names;
    struct names bound = {0}, open = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!note_name(b, task_pattern_condition(pattern, i) ? &bound : &open, all.items[i]))
            return false;
    b->pattern = pattern;
    b->constrained = names_list(bound);
    b->proposal->open = names_list(open);
    for (size_t i = 0; i < b->use->named.count; i++)
        if (task_pattern_holds(pattern, b->use->named.items[i]) &&
            !note_prompt(b, &b->use->named_prompts[i]))
            return false;
    return write_rules(b);
}

bool proposal_make(struct arena *arena, const struct rules *rules, const struct tool_stats *use,
                   int64_t least, struct proposal *out, struct error *err)
{
    *out = (struct proposal){.use = use};
    struct builder b = {arena, rules, use, out, .err = err};
    struct task_pattern pattern = {0};
    const int64_t named = task_pattern_choose(use->named, use->named_barred, &pattern);
    const bool has_samples = (int64_t)use->samples.count >= least;
    int64_t held = 0;
    if (has_samples && !(make_generalization(&b) && search(&b, &held)))
        return false;
    if (named >= least && named >= held)
        return propose_pattern(&b, pattern);
    if (!has_samples) {
        out->obstacle = STR("it asks because of the hour, a limit or a mark");
        return true;
    }
    if (held < least) {
        out->obstacle = use->barred.count > 0
                            ? STR("too few approved requests are alike, and unlike the refused")
                            : STR("too few approved requests are alike");
        return true;
    }
    if (!generalization_names(arena, b.general, GENERALIZATION_BOUND, &b.constrained, err) ||
        !generalization_names(arena, b.general, GENERALIZATION_OPEN, &out->open, err))
        return false;
    if (b.constrained.count == 0) {
        out->obstacle = STR("the approved requests share no value, so only allowing the whole tool "
                            "would spare them");
        return true;
    }
    return note_prompts(&b) && write_rules(&b);
}

/* The rest does to the tree of the rule files what a proposal tells people to do to their text. */
struct proposals {
    const struct proposal *items;
    size_t count;
};

static bool is_taken_out(struct proposals proposals, const struct node *rule, struct str tool)
{
    for (const struct proposal *p = proposals.items; p < proposals.items + proposals.count; p++)
        for (size_t i = 0; p->obstacle.len == 0 && i < p->asking_count; i++)
            if (p->asking[i]->node == rule && str_equal(p->use->tool->name, tool))
                return true;
    return false;
}

static bool keep_rule(struct arena *arena, struct member_copy *list, struct proposals proposals,
                      const struct node *rule, struct error *err)
{
    const struct node *tools = node_get(rule, "tool");
    if (tools->kind == NODE_SCALAR)
        return is_taken_out(proposals, rule, tools->text) || member_append(arena, list, rule, err);
    struct member_copy left = {.node = *tools};
    member_clear(&left);
    NODE_EACH (tool, tools)
        if (!is_taken_out(proposals, rule, tool->text) && !member_append(arena, &left, tool, err))
            return false;
    if (left.node.count == 0)
        return true;
    struct member_copy *copy = member_append(arena, list, rule, err);
    if (!copy)
        return false;
    member_clear(copy);
    NODE_EACH (member, rule)
        if (!str_is(member->key->text, "examples") &&
            !member_append(arena, copy, member == tools ? &left.node : member, err))
            return false;
    return true;
}

static bool rebuild_rules(struct arena *arena, struct member_copy *list, const struct node *old,
                          struct proposals proposals, struct error *err)
{
    member_clear(list);
    NODE_EACH (rule, old)
        if (!keep_rule(arena, list, proposals, rule, err))
            return false;
    for (size_t i = 0; i < proposals.count; i++) {
        const struct node *added = NULL;
        if (proposals.items[i].obstacle.len == 0 &&
            !node_parse(arena, "suggestion", proposals.items[i].rules, &added, err))
            return false;
        NODE_EACH (rule, added)
            if (!member_append(arena, list, rule, err))
                return false;
    }
    return true;
}

bool proposal_apply(struct arena *arena, const struct rules *rules,
                    const struct proposal *proposals, size_t count, struct rules **out,
                    struct error *err)
{
    const struct node *old = rules_tree(rules);
    struct member_copy *root = ARENA_NEW(arena, struct member_copy, 1, err);
    if (!root)
        return false;
    root->node = *old;
    member_clear(root);
    NODE_EACH (section, old) {
        struct member_copy *copy = member_append(arena, root, section, err);
        if (!copy ||
            (str_is(section->key->text, "rules") &&
             !rebuild_rules(arena, copy, section, (struct proposals){proposals, count}, err)))
            return false;
    }
    return rules_load_tree(&root->node, out, err);
}
