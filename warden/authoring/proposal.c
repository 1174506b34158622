#include "warden/authoring/proposal.h"

#include "warden/authoring/yaml_write.h"
#include "warden/policy/names.h"

enum { SEEDS_MAX = 16, ID_STEM_BYTES = 120 };

struct making {
    struct arena *arena;
    const struct rules *rules;
    const struct rule_stats_tool *use;
    struct proposal *proposal;
    struct generalization *generalization;
    struct str_list constraint; /* the parameters that the generalization names */
    struct names agents;        /* whose prompts it holds */
    struct error *err;
};

static bool note_name(const struct making *m, struct names *names, struct str name)
{
    return names_note(m->arena, names, name, m->err);
}

static bool note_parameters(const struct making *m, struct names *names, struct clause clause)
{
    for (size_t i = 0; i < clause.count; i++)
        if (!note_name(m, names, clause.conditions[i]->declared->name))
            return false;
    return true;
}

/* What is the reason for asking must not be left open, and neither must code. */
static bool make_generalization(struct making *m)
{
    const struct tool *tool = m->use->tool;
    struct names guarded = {0};
    for (size_t i = 0; i < tool->rule_count; i++) {
        const struct rule *rule = &tool->rules[i];
        if (rule->then != THEN_ASK)
            continue;
        if (!note_parameters(m, &guarded, rule->when))
            return false;
        for (size_t k = 0; k < rule->unless_count; k++)
            if (!note_parameters(m, &guarded, rule->unless[k]))
                return false;
    }
    return generalization_new(m->arena, &tool->parameters, m->use->samples,
                              m->use->runs_code ? tool->parameters.field_names
                                                : names_list(guarded),
                              &m->generalization, m->err);
}

/* Returns how many samples the generalization then holds, and marks them. */
static int64_t grow(const struct making *m, size_t axis, size_t seed, bool *held)
{
    const struct samples samples = m->use->samples;
    generalization_clear(m->generalization, axis);
    generalization_take(m->generalization, &samples.items[seed], m->use->barred);
    if (!generalization_holds(m->generalization, &samples.items[seed]))
        return 0;
    for (size_t i = 0; i < samples.count; i++)
        generalization_take(m->generalization, &samples.items[i], m->use->barred);
    int64_t count = 0;
    for (size_t i = 0; i < samples.count; i++) {
        const bool holds = generalization_holds(m->generalization, &samples.items[i]);
        count += holds;
        held[i] |= holds;
    }
    return count;
}

/* Grows a generalization along each axis, from samples that no earlier one held, and keeps the
 * fullest. */
static bool search(struct making *m, int64_t *most)
{
    const size_t count = m->use->samples.count;
    size_t best_axis = 0, best_seed = 0;
    bool *held = NULL;
    for (size_t axis = 0; axis < generalization_axis_count(m->generalization); axis++) {
        if (!(held = ARENA_NEW(m->arena, bool, count, m->err)))
            return false;
        for (size_t seed = 0, tried = 0; seed < count && tried < SEEDS_MAX; seed++) {
            const int64_t size = held[seed] ? 0 : grow(m, axis, seed, held);
            tried += size > 0;
            if (size > *most) {
                *most = size;
                best_axis = axis;
                best_seed = seed;
            }
        }
    }
    if (*most > 0)
        grow(m, best_axis, best_seed, held);
    return true;
}

static bool note_asking(const struct making *m, const struct rule *rule)
{
    struct proposal *proposal = m->proposal;
    for (size_t i = 0; i < proposal->asking_count; i++)
        if (proposal->asking[i] == rule)
            return true;
    const struct rule **added = // NOLINTNEXTLINE(bugprone-sizeof-expression): they are pointers
        ARENA_PUSH(m->arena, proposal->asking, proposal->asking_count, m->err);
    if (added)
        *added = rule;
    return added != NULL;
}

static bool note_prompts(struct making *m)
{
    for (size_t i = 0; i < m->use->samples.count; i++) {
        const struct rule_stats_prompt *prompt = &m->use->prompts[i];
        if (!generalization_holds(m->generalization, &m->use->samples.items[i]))
            continue;
        if (!note_name(m, &m->agents, prompt->agent))
            return false;
        for (size_t k = 0; k < prompt->rule_count; k++)
            if (!note_asking(m, prompt->rules[k]))
                return false;
    }
    return true;
}

static bool is_taken(const struct making *m, struct str id)
{
    NODE_EACH (rule, node_get(rules_tree(m->rules), "rules"))
        if (str_equal(node_get(rule, "id")->text, id))
            return true;
    return false;
}

static bool new_id(const struct making *m, struct str first, struct str second, const char *last,
                   struct str *out)
{
    struct str stem;
    if (!arena_printf(m->arena, &stem, m->err, "%.*s/%.*s%s", STR_ARG(first), STR_ARG(second),
                      last))
        return false;
    *out = stem = str_slice(stem, 0, ID_STEM_BYTES);
    for (int number = 2; is_taken(m, *out); number++)
        if (!arena_printf(m->arena, out, m->err, "%.*s-%d", STR_ARG(stem), number))
            return false;
    return true;
}

static void open_rule(struct buf *out, const struct making *m, struct str id, struct names agents)
{
    buf_add_text(out, "  - id: ");
    yaml_add_text(out, id);
    buf_add_text(out, "\n    tool: ");
    yaml_add_text(out, m->use->tool->name);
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

static void add_generalization(struct buf *out, const struct making *m, int indent)
{
    for (size_t i = 0; i < m->constraint.count; i++) {
        add_key(out, i == 0 ? 0 : indent, m->constraint.items[i]);
        generalization_write(out, m->generalization, m->constraint.items[i]);
        buf_add_byte(out, '\n');
    }
}

static void add_exceptions(struct buf *out, const struct making *m, const struct rule *rule)
{
    buf_add_text(out, "    unless:\n      ");
    for (size_t i = 0; i < rule->unless_count; i++) {
        buf_add_text(out, "- ");
        yaml_add_node(out, rule->unless[i].node);
        buf_add_text(out, "\n      ");
    }
    buf_add_text(out, rule->unless_count ? "- " : "");
    add_generalization(out, m, rule->unless_count ? 8 : 6);
}

/* The agents that a rule binds for this tool: all, and those whose prompts gave no evidence. */
static bool find_agents(const struct making *m, const struct rule *rule, struct names *all,
                        struct names *others)
{
    for (size_t i = 0; i < rules_agent_count(m->rules); i++) {
        const struct agent *agent = rules_agent_at(m->rules, i);
        if (!agent_has_tool(agent, m->use->tool) ||
            (rule->agents.count > 0 && !str_list_has(rule->agents, agent->name)))
            continue;
        if (!note_name(m, all, agent->name) || (!str_list_has(names_list(m->agents), agent->name) &&
                                                !note_name(m, others, agent->name)))
            return false;
    }
    return true;
}

static bool add_asking(struct buf *out, const struct making *m, const struct rule *rule)
{
    const struct str tool = m->use->tool->name;
    struct names all = {0}, others = {0};
    struct str id = rule->id;
    if (!find_agents(m, rule, &all, &others) ||
        (node_get(rule->node, "tool")->count > 1 && !new_id(m, rule->id, tool, "", &id)))
        return false;
    open_rule(out, m, id, rule->agents.count > 0 ? all : (struct names){0});
    copy_members(out, 4, rule->node, "id tool agent examples unless");
    add_exceptions(out, m, rule);
    if (others.count == 0)
        return true;
    if (!new_id(m, rule->id, tool, "/others", &id))
        return false;
    open_rule(out, m, id, others);
    copy_members(out, 4, rule->node, "id tool agent examples");
    return true;
}

static bool write_rules(const struct making *m)
{
    struct proposal *proposal = m->proposal;
    CLEANUP(buf_release) struct buf out = buf_with_limit(16 * MIB);
    bool alerts = false;
    for (size_t i = 0; i < proposal->asking_count; i++) {
        const struct rule *rule = proposal->asking[i];
        if (!add_asking(&out, m, rule))
            return false;
        alerts |= rule->alert;
    }
    struct str id;
    if (!new_id(m, STR("approved"), m->use->tool->name, "", &id))
        return false;
    open_rule(&out, m, id, m->agents);
    buf_printf(&out, "    then: allow\n%s    when:\n      ", alerts ? "    alert: true\n" : "");
    add_generalization(&out, m, 6);
    return arena_copy_buf(m->arena, &out, &proposal->rules, m->err);
}

bool proposal_make(struct arena *arena, const struct rules *rules,
                   const struct rule_stats_tool *use, int64_t least, struct proposal *out,
                   struct error *err)
{
    *out = (struct proposal){.use = use};
    if ((int64_t)use->samples.count < least) {
        out->obstacle = STR("it asks because of the hour, a limit or a mark");
        return true;
    }
    struct making m = {arena, rules, use, out, .err = err};
    int64_t held = 0;
    if (!make_generalization(&m) || !search(&m, &held))
        return false;
    if (held < least) {
        out->obstacle = use->barred.count > 0
                            ? STR("too few approved requests are alike, and unlike the refused")
                            : STR("too few approved requests are alike");
        return true;
    }
    if (!generalization_names(arena, m.generalization, GENERALIZATION_BOUND, &m.constraint, err) ||
        !generalization_names(arena, m.generalization, GENERALIZATION_OPEN, &out->open, err))
        return false;
    if (m.constraint.count == 0) {
        out->obstacle = STR("the approved requests share no value, so only allowing the whole tool "
                            "would spare them");
        return true;
    }
    return note_prompts(&m) && write_rules(&m);
}
