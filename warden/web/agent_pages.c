/* The list of agents, and freezing one: on the page and in the API. */
#include "warden/request/freeze.h"
#include "warden/store/frozen_agents.h"
#include "warden/store/request_list.h"
#include "warden/web/page.h"
#include "warden/web/routes.h"

struct agent_states {
    const struct rules *rules;
    struct str_list frozen;
    struct request_counts waiting, jobs;
};

static void put_agent(struct doc out, const struct agent_states *states, const struct agent *agent)
{
    const struct doc item = doc_object(out, NULL);
    doc_string(item, "name", agent->name);
    doc_bool(item, "frozen", str_list_has(states->frozen, agent->name));
    doc_strings(item, "owners", agent->owners);
    doc_strings(item, "tools", agent->tools);
    doc_int(item, "waiting", request_list_sum(states->waiting, agent->name, STR("")));
    doc_int(item, "jobs", request_list_sum(states->jobs, agent->name, STR("")));
}

/* Those of the rules, and then frozen ones that the rules no longer have. */
static bool put_agents(struct exchange *x, struct doc out, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct agent_states states = {0};
    if (!active_rules_borrow(x->service->active_rules, &x->arena, &states.rules, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err) ||
        !request_list_count_waiting(&txn, x->account, &states.waiting, err) ||
        !request_list_count_jobs(&txn, x->account, &states.jobs, err) ||
        !frozen_list(&txn, &states.frozen, err) || !txn_commit(&txn, err))
        return false;
    const struct doc agents = doc_array(out, "agents");
    for (size_t i = 0; i < rules_agent_count(states.rules); i++)
        put_agent(agents, &states, rules_agent_at(states.rules, i));
    for (size_t i = 0; i < states.frozen.count; i++)
        if (!rules_agent(states.rules, states.frozen.items[i]))
            put_agent(agents, &states, &(struct agent){.name = states.frozen.items[i]});
    return true;
}

bool agent_pages_show(struct exchange *x, struct error *err)
{
    CLEANUP(doc_release) struct doc data = page_begin(x, "Agents");
    doc_bool(data, "may_freeze", freeze_is_for(x->account));
    doc_bool(data, "may_unfreeze", freeze_lift_is_for(x->account));
    return put_agents(x, data, err) && page_send(x, MHD_HTTP_OK, "agents", data, err);
}

bool agent_pages_api_list(struct exchange *x, struct error *err)
{
    return put_agents(x, exchange_reply_json(x, MHD_HTTP_OK), err);
}

/* An agent that has left the rules may still have jobs to stop, or a freeze to lift. */
static bool change_in(struct exchange *x, struct txn *txn, bool freeze, size_t *stopped,
                      bool *exists, struct error *err)
{
    const struct rules *rules = NULL;
    bool was_frozen = false;
    if (!active_rules_borrow(x->service->active_rules, &x->arena, &rules, err) ||
        !txn_begin(x->service->store, txn, err) ||
        !(freeze ? freeze_agent(txn, x->path_arg, x->account->name, stopped, err)
                 : freeze_lift(txn, x->path_arg, x->account->name, &was_frozen, err)))
        return false;
    *exists = rules_agent(rules, x->path_arg) || *stopped > 0 || was_frozen;
    return true;
}

/* A refusal is made the reply. */
static bool change(struct exchange *x, size_t *stopped, struct error *err)
{
    const bool freeze = exchange_verb_is(x, "freeze");
    if (!(freeze ? freeze_is_for(x->account) : freeze_lift_is_for(x->account)))
        return routes_refuse(x, MHD_HTTP_FORBIDDEN,
                             freeze ? "Only an approver or an admin may freeze an agent."
                                    : "Only an admin may unfreeze an agent.");
    CLEANUP(txn_end) struct txn txn = {0};
    bool exists = false;
    if (str_is_name(x->path_arg, "_-", 64) && !change_in(x, &txn, freeze, stopped, &exists, err))
        return false;
    if (exists)
        return txn_commit(&txn, err);
    return routes_refuse(x, MHD_HTTP_NOT_FOUND, "The rules have no such agent.");
}

bool agent_pages_freeze(struct exchange *x, struct error *err)
{
    size_t stopped = 0;
    struct str back = {0};
    return exchange_form(x, "back", &back, err) && change(x, &stopped, err) &&
           (x->reply.status || exchange_redirect(x, back.len ? back : STR("/agents"), err));
}

bool agent_pages_api_freeze(struct exchange *x, struct error *err)
{
    size_t stopped = 0;
    if (!change(x, &stopped, err))
        return false;
    if (x->reply.status)
        return true;
    const struct doc out = exchange_reply_json(x, MHD_HTTP_OK);
    doc_string(out, "name", x->path_arg);
    doc_bool(out, "frozen", exchange_verb_is(x, "freeze"));
    doc_int(out, "stopped", (int64_t)stopped);
    return true;
}
