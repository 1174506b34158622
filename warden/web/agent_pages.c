/* The list of agents, and freezing one: on the page and in the API. */
#include "warden/request/freeze.h"
#include "warden/store/frozen_agents.h"
#include "warden/store/request_list.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"
#include "warden/web/routes.h"

struct roster {
    const struct rules *rules;
    struct str_list frozen;
    struct request_counts waiting, jobs;
};

static void put_agent(struct buf *out, const struct roster *roster, const struct agent *agent)
{
    json_open(out, NULL, '{');
    json_put_string(out, "name", agent->name);
    json_put_bool(out, "frozen", str_list_has(roster->frozen, agent->name));
    json_put_strings(out, "owners", agent->owners);
    json_put_strings(out, "tools", agent->tools);
    json_put_int(out, "waiting", request_list_sum(roster->waiting, agent->name, STR("")));
    json_put_int(out, "jobs", request_list_sum(roster->jobs, agent->name, STR("")));
    json_close(out, '}');
}

/* Those of the rules, and then frozen ones that the rules no longer have. */
static bool put_agents(struct exchange *x, struct buf *out, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct roster roster = {0};
    if (!active_rules_borrow(x->service->active_rules, &x->arena, &roster.rules, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err) ||
        !request_list_count_waiting(&txn, x->account, &roster.waiting, err) ||
        !request_list_count_jobs(&txn, x->account, &roster.jobs, err) ||
        !frozen_list(&txn, &roster.frozen, err) || !txn_commit(&txn, err))
        return false;
    json_open(out, "agents", '[');
    for (size_t i = 0; i < rules_agent_count(roster.rules); i++)
        put_agent(out, &roster, rules_agent_at(roster.rules, i));
    for (size_t i = 0; i < roster.frozen.count; i++)
        if (!rules_agent(roster.rules, roster.frozen.items[i]))
            put_agent(out, &roster, &(struct agent){.name = roster.frozen.items[i]});
    json_close(out, ']');
    return true;
}

bool agent_pages_show(struct exchange *x, struct error *err)
{
    CLEANUP(buf_release) struct buf data = page_begin(x, "Agents");
    json_put_bool(&data, "may_freeze", freeze_is_for(x->account));
    json_put_bool(&data, "may_unfreeze", freeze_lift_is_for(x->account));
    return put_agents(x, &data, err) && page_send(x, MHD_HTTP_OK, "agents", &data, err);
}

bool agent_pages_api_list(struct exchange *x, struct error *err)
{
    struct buf *out = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON);
    json_open(out, NULL, '{');
    if (!put_agents(x, out, err))
        return false;
    json_close(out, '}');
    return true;
}

/* An agent that has left the rules may still have jobs to stop, or a freeze to lift. */
static bool change_in(struct exchange *x, struct txn *txn, bool freeze, size_t *stopped,
                      bool *exists, struct error *err)
{
    const struct rules *rules = NULL;
    bool was_frozen = false;
    if (!active_rules_borrow(x->service->active_rules, &x->arena, &rules, err) ||
        !txn_begin(x->service->store, txn, err) ||
        !(freeze ? freeze_agent(txn, x->operand, x->account->name, stopped, err)
                 : freeze_lift(txn, x->operand, x->account->name, &was_frozen, err)))
        return false;
    *exists = rules_agent(rules, x->operand) || *stopped > 0 || was_frozen;
    return true;
}

/* A refusal is made the reply. */
static bool change(struct exchange *x, bool freeze, size_t *stopped, struct error *err)
{
    if (!(freeze ? freeze_is_for(x->account) : freeze_lift_is_for(x->account))) {
        routes_refuse(x, MHD_HTTP_FORBIDDEN,
                      freeze ? "Only an approver or an admin may freeze an agent."
                             : "Only an admin may unfreeze an agent.");
        return true;
    }
    CLEANUP(txn_end) struct txn txn = {0};
    bool exists = false;
    if (str_is_name(x->operand, "_-", 64) && !change_in(x, &txn, freeze, stopped, &exists, err))
        return false;
    if (exists)
        return txn_commit(&txn, err);
    routes_refuse(x, MHD_HTTP_NOT_FOUND, "The rules have no such agent.");
    return true;
}

static bool change_on_page(struct exchange *x, bool freeze, struct error *err)
{
    size_t stopped = 0;
    struct str back = {0};
    return exchange_form(x, "back", &back, err) && change(x, freeze, &stopped, err) &&
           (x->reply.status || exchange_redirect(x, back.len ? back : STR("/agents"), err));
}

static bool change_by_api(struct exchange *x, bool freeze, struct error *err)
{
    size_t stopped = 0;
    if (!change(x, freeze, &stopped, err))
        return false;
    if (x->reply.status)
        return true;
    struct buf *out = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON);
    json_open(out, NULL, '{');
    json_put_string(out, "name", x->operand);
    json_put_bool(out, "frozen", freeze);
    json_put_int(out, "stopped", (int64_t)stopped);
    json_close(out, '}');
    return true;
}

bool agent_pages_freeze(struct exchange *x, struct error *err)
{
    return change_on_page(x, true, err);
}

bool agent_pages_unfreeze(struct exchange *x, struct error *err)
{
    return change_on_page(x, false, err);
}

bool agent_pages_api_freeze(struct exchange *x, struct error *err)
{
    return change_by_api(x, true, err);
}

bool agent_pages_api_unfreeze(struct exchange *x, struct error *err)
{
    return change_by_api(x, false, err);
}
