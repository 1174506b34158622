#include "warden/topics/layout.h"

#include <string.h>

/* A partition feeds one executor, so this is how many of a pool can work at once. */
enum { JOB_PARTITIONS = 6, BROKER_DEFAULT = -1 };

static const struct str no_name;

struct plan {
    struct arena *arena;
    const struct config *config;
    struct principals principals;
    struct layout *layout;
};

static bool add_acl(const struct plan *plan, struct layout_acl acl, struct error *err)
{
    struct layout *layout = plan->layout;
    struct layout_acl *slot = ARENA_PUSH(plan->arena, layout->acls, layout->acl_count, err);
    if (slot)
        *slot = acl;
    return slot;
}

static bool allow_topic(const struct plan *plan, struct str principal,
                        rd_kafka_AclOperation_t operation, struct kafka_name topic,
                        struct error *err)
{
    const struct layout_acl acl = {principal, operation, RD_KAFKA_RESOURCE_TOPIC,
                                   RD_KAFKA_RESOURCE_PATTERN_LITERAL, topic};
    return add_acl(plan, acl, err);
}

/* A server may also read the topic's settings, for `warden doctor`. */
static bool allow_server(const struct plan *plan, struct str principal,
                         rd_kafka_AclOperation_t operation, struct kafka_name topic,
                         struct error *err)
{
    return allow_topic(plan, principal, operation, topic, err) &&
           allow_topic(plan, principal, RD_KAFKA_ACL_OPERATION_DESCRIBE_CONFIGS, topic, err);
}

/* A name that ends in a dot stands for every group that starts with it. */
static bool allow_group(const struct plan *plan, struct str principal, const char *base,
                        struct str name, struct error *err)
{
    const struct layout_acl acl = {principal, RD_KAFKA_ACL_OPERATION_READ, RD_KAFKA_RESOURCE_GROUP,
                                   str_ends(name, STR(".")) ? RD_KAFKA_RESOURCE_PATTERN_PREFIXED
                                                            : RD_KAFKA_RESOURCE_PATTERN_LITERAL,
                                   kafka_name(plan->config, base, name)};
    return add_acl(plan, acl, err);
}

/* The warden is at one end of every topic. */
static bool add_topic(const struct plan *plan, struct layout_topic topic,
                      rd_kafka_AclOperation_t wardens_end, struct error *err)
{
    struct layout *layout = plan->layout;
    struct layout_topic *slot = ARENA_PUSH(plan->arena, layout->topics, layout->topic_count, err);
    if (!slot)
        return false;
    *slot = topic;
    return allow_server(plan, str_from(plan->principals.warden), wardens_end, topic.name, err);
}

/* The warden reads back what it has written, to learn what a restored database has lost. */
static bool add_evidence(const struct plan *plan, struct layout_topic topic, struct error *err)
{
    return add_topic(plan, topic, RD_KAFKA_ACL_OPERATION_WRITE, err) &&
           allow_topic(plan, str_from(plan->principals.warden), RD_KAFKA_ACL_OPERATION_READ,
                       topic.name, err);
}

static bool check_principal(const char *principal, struct error *err)
{
    struct str type, name;
    if (!str_cut(str_from(principal), ':', &type, &name) || !type.len || !name.len)
        return fail(err, ERR_INVALID, "\"%s\" is no Kafka principal; write it like User:NAME",
                    principal);
    if (str_is(name, "*"))
        return fail(err, ERR_INVALID, "the principal %s is everybody, agents too", principal);
    return true;
}

/* How the agents, or the pools, get their principals. */
struct naming {
    const char *setting, *flag, *mark, *default_form;
};
static const struct naming of_agents = {"kafka_principals.agents", "--agent-principal", "{agent}",
                                        DEFAULT_AGENT_PRINCIPAL};
static const struct naming of_pools = {"kafka_principals.pools", "--executor-principal", "{pool}",
                                       DEFAULT_EXECUTOR_PRINCIPAL};

static bool find_principal(const struct plan *plan, const struct naming *naming, const char *form,
                           struct str name, struct str *out, struct error *err)
{
    const struct node *list = config_map(plan->config, naming->setting);
    NODE_EACH (node, list)
        if (str_equal(node->key->text, name))
            return node_text(node, out, err) &&
                   (check_principal(out->ptr, err) || node_blame(node, err));
    if (list && !form)
        return fail(err, ERR_INVALID, "%s has no principal for %.*s; add one, or give %s",
                    naming->setting, STR_ARG(name), naming->flag);
    form = form ?: naming->default_form;
    const char *at = strstr(form, naming->mark);
    if (!at)
        return arena_copy(plan->arena, str_from(form), out, err);
    return arena_printf(plan->arena, out, err, "%.*s%.*s%s", (int)(at - form), form, STR_ARG(name),
                        at + strlen(naming->mark));
}

static bool check_listed(const struct config *config, const struct rules *rules, struct error *err)
{
    NODE_EACH (node, config_map(config, of_pools.setting))
        if (!str_list_has(rules_pools(rules), node->key->text))
            return node_fail_unknown(node->key, "pool", rules_pools(rules), err);
    NODE_EACH (node, config_map(config, of_agents.setting)) {
        const struct agent *agent = rules_agent(rules, node->key->text);
        if (!agent)
            return node_fail_unknown(node->key, "agent", rules_agent_names(rules), err);
        if (agent->auth == AGENT_BY_TOKEN)
            return node_fail(node->key, err, "this agent has `auth: token`, and so no topics");
    }
    return true;
}

static bool plan_warden(const struct plan *plan, struct error *err)
{
    static const struct {
        const char *base, *purpose;
        rd_kafka_AclOperation_t operation;
    } topics[] = {
        {"requests", "signed requests", RD_KAFKA_ACL_OPERATION_READ},
        {"outcomes", "what executors report", RD_KAFKA_ACL_OPERATION_READ},
        {"alerts", "alerts", RD_KAFKA_ACL_OPERATION_WRITE},
        {"audit", "the audit trail", RD_KAFKA_ACL_OPERATION_WRITE},
    };
    for (size_t i = 0; i < ARRAY_LEN(topics); i++) {
        const struct layout_topic topic = {kafka_name(plan->config, topics[i].base, no_name),
                                           topics[i].purpose, .partitions = BROKER_DEFAULT};
        if (!add_topic(plan, topic, topics[i].operation, err))
            return false;
    }
    const struct layout_topic checkpoints = {kafka_name(plan->config, "checkpoints", no_name),
                                             "the audit trail's checkpoints", 1,
                                             .kept_for_ever = true};
    const struct str warden = str_from(plan->principals.warden);
    return add_evidence(plan, checkpoints, err) &&
           allow_group(plan, warden, "intake", no_name, err) &&
           allow_group(plan, warden, "outcomes", no_name, err);
}

static bool plan_pool(const struct plan *plan, struct str pool, struct error *err)
{
    const struct layout_topic jobs = {kafka_name(plan->config, "jobs", pool), "a pool's jobs",
                                      .partitions = JOB_PARTITIONS};
    struct str who;
    return find_principal(plan, &of_pools, plan->principals.executor, pool, &who, err) &&
           add_evidence(plan, jobs, err) &&
           allow_server(plan, who, RD_KAFKA_ACL_OPERATION_READ, jobs.name, err) &&
           allow_server(plan, who, RD_KAFKA_ACL_OPERATION_WRITE,
                        kafka_name(plan->config, "outcomes", no_name), err) &&
           allow_group(plan, who, "executors", pool, err);
}

static bool plan_agent(const struct plan *plan, const struct agent *agent, struct error *err)
{
    if (agent->auth == AGENT_BY_TOKEN)
        return true;
    struct str who, groups;
    if (!find_principal(plan, &of_agents, plan->principals.agent, agent->name, &who, err) ||
        !arena_printf(plan->arena, &groups, err, "%.*s.", STR_ARG(agent->name)))
        return false;
    for (size_t i = 0; i < plan->layout->acl_count; i++)
        if (str_equal(plan->layout->acls[i].principal, who))
            return fail(err, ERR_INVALID,
                        "agent %.*s would share the principal %s with a warden, an executor or "
                        "another agent; choose another --agent-principal, with {agent} in it, or "
                        "list its own in kafka_principals.agents",
                        STR_ARG(agent->name), who.ptr);

    const bool own_topic = agent->auth == AGENT_BY_TOPIC;
    const struct layout_topic requests = {
        kafka_name(plan->config, "requests", own_topic ? agent->name : no_name),
        "one agent's requests", .partitions = BROKER_DEFAULT};
    const struct layout_topic results = {kafka_name(plan->config, "results", agent->name),
                                         "one agent's results", .partitions = BROKER_DEFAULT};
    return (!own_topic || add_topic(plan, requests, RD_KAFKA_ACL_OPERATION_READ, err)) &&
           add_evidence(plan, results, err) &&
           allow_topic(plan, who, RD_KAFKA_ACL_OPERATION_WRITE, requests.name, err) &&
           allow_topic(plan, who, RD_KAFKA_ACL_OPERATION_READ, results.name, err) &&
           allow_group(plan, who, "agents", groups, err);
}

bool layout_plan(struct arena *arena, const struct config *config, const struct rules *rules,
                 struct principals principals, struct layout *out, struct error *err)
{
    *out = (struct layout){.retention_ms = config_number(config, "retention")};
    if (!principals.warden)
        principals.warden = config_text(config, "kafka_principals.warden") ?: "User:warden";
    const struct plan plan = {arena, config, principals, out};
    if (!check_principal(principals.warden, err) ||
        (principals.agent && !check_principal(principals.agent, err)) ||
        (principals.executor && !check_principal(principals.executor, err)) ||
        !check_listed(config, rules, err) || !plan_warden(&plan, err))
        return false;
    const struct str_list pools = rules_pools(rules);
    for (size_t i = 0; i < pools.count; i++)
        if (!plan_pool(&plan, pools.items[i], err))
            return false;
    /* Agents come last, so that each is held against every other principal. */
    for (size_t i = 0; i < rules_agent_count(rules); i++)
        if (!plan_agent(&plan, rules_agent_at(rules, i), err))
            return false;
    return true;
}
