/* The list of agents, and freezing one: on the page and in the API. */
#include "common/clock.h"
#include "common/urlencode.h"
#include "warden/request/freeze.h"
#include "warden/store/frozen_agents.h"
#include "warden/store/request_list.h"
#include "warden/store/teams.h"
#include "warden/web/page.h"
#include "warden/web/routes.h"

#define NO_SUCH_AGENT "The rules have no such agent that this account may see."

struct agent_states {
    struct txn *txn;
    const struct account *viewer;
    const struct rules *rules;
    struct teams teams;
    struct str_list frozen;
    struct request_counts waiting, jobs;
    bool is_for_page;
};

static bool put_freeze(struct doc item, const struct agent_states *states, struct str name,
                       struct error *err)
{
    struct freeze_details freeze = {0};
    if (!frozen_details(states->txn, name, &freeze, err))
        return false;
    if (states->is_for_page)
        page_put_time(item, "frozen_time", freeze.at);
    doc_text(item, "frozen_at", clock_format(freeze.at).text);
    doc_optional(item, "frozen_by", freeze.actor);
    doc_bool(item, "frozen_by_breaker", freeze.by_breaker);
    return true;
}

static bool put_agent(struct doc out, const struct agent_states *states, const struct agent *agent,
                      struct error *err)
{
    const struct str team = teams_find(states->teams, agent->name);
    if (!visibility_sees_team(states->viewer, team))
        return true;
    const struct doc item = doc_object(out, NULL);
    const bool is_frozen = str_list_has(states->frozen, agent->name);
    doc_string(item, "name", agent->name);
    doc_bool(item, "in_rules", rules_agent(states->rules, agent->name));
    doc_bool(item, "frozen", is_frozen);
    doc_optional(item, "team", team);
    if (states->is_for_page) {
        doc_bool(item, "may_freeze", accounts_may_manage(states->viewer, team));
        doc_bool(item, "may_unfreeze", freeze_lift_is_for(states->viewer, team));
    }
    doc_strings(item, "owners", agent->owners);
    doc_strings(item, "tools", agent->tools);
    doc_int(item, "waiting", request_list_sum(states->waiting, agent->name, STR("")));
    doc_int(item, "jobs", request_list_sum(states->jobs, agent->name, STR("")));
    return !is_frozen || put_freeze(item, states, agent->name, err);
}

/* Those that are frozen or have work, whether the rules have them or not. */
static bool list_known(const struct agent_states *states, struct str_list *out, struct error *err)
{
    const size_t most = states->frozen.count + states->waiting.count + states->jobs.count;
    struct str *names = ARENA_NEW(&states->txn->arena, struct str, most, err), *next = names;
    if (!names)
        return false;
    for (size_t i = 0; i < states->frozen.count; i++)
        *next++ = states->frozen.items[i];
    for (size_t i = 0; i < states->waiting.count; i++)
        *next++ = states->waiting.items[i].agent;
    for (size_t i = 0; i < states->jobs.count; i++)
        *next++ = states->jobs.items[i].agent;
    *out = str_sort(names, most);
    return true;
}

static bool read_states(struct exchange *x, struct agent_states *states, struct error *err)
{
    states->viewer = x->account;
    return active_rules_borrow(x->service->active_rules, &x->arena, &states->rules, err) &&
           txn_begin_snapshot(x->service->store, states->txn, err) &&
           teams_load(states->txn, &states->teams, err) &&
           request_list_count_waiting(states->txn, x->account, &states->waiting, err) &&
           request_list_count_jobs(states->txn, x->account, &states->jobs, err) &&
           frozen_list(states->txn, &states->frozen, err);
}

/* Those of the rules, and then those that have left the rules. */
static bool put_agents(struct exchange *x, struct doc out, bool is_for_page, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct agent_states states = {.txn = &txn, .is_for_page = is_for_page};
    struct str_list known = {0};
    if (!read_states(x, &states, err) || !list_known(&states, &known, err))
        return false;
    const struct doc agents = doc_array(out, "agents");
    for (size_t i = 0; i < rules_agent_count(states.rules); i++)
        if (!put_agent(agents, &states, rules_agent_at(states.rules, i), err))
            return false;
    for (size_t i = 0; i < known.count; i++)
        if (!rules_agent(states.rules, known.items[i]) &&
            !put_agent(agents, &states, &(struct agent){.name = known.items[i]}, err))
            return false;
    return txn_commit(&txn, err);
}

bool agent_pages_show(struct exchange *x, struct error *err)
{
    CLEANUP(doc_release) struct doc data = page_begin(x, "Agents");
    return put_agents(x, data, true, err) && page_send(x, MHD_HTTP_OK, "agents", data, err);
}

bool agent_pages_api_list(struct exchange *x, struct error *err)
{
    return put_agents(x, exchange_reply_json(x, MHD_HTTP_OK), false, err);
}

/* The answer is the same for another team's agent as for none. A refusal is made the reply. */
static bool check_right(struct exchange *x, struct txn *txn, bool freeze, struct error *err)
{
    struct str team = {0};
    if (!teams_get(txn, x->path_arg, &team, err))
        return false;
    if ((freeze ? accounts_may_manage : freeze_lift_is_for)(x->account, team))
        return true;
    if (freeze && accounts_may_act(x->account))
        return routes_refuse(x, MHD_HTTP_NOT_FOUND, NO_SUCH_AGENT);
    return routes_refuse(x, MHD_HTTP_FORBIDDEN,
                         freeze ? "Only an approver or an admin may freeze an agent."
                                : "Only an admin or the agent's team may unfreeze an agent.");
}

static struct str way_back(struct str given)
{
    return url_is_local(given) ? given : STR("/agents");
}

bool agent_pages_offer_freeze(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct agent_states states = {.txn = &txn};
    const struct str name = x->path_arg;
    struct str back = {0};
    if (!exchange_query(x, "back", &back, err) || !read_states(x, &states, err) ||
        !check_right(x, &txn, true, err))
        return false;
    if (x->reply.status)
        return true;
    if (str_list_has(states.frozen, name))
        return exchange_redirect(x, way_back(back), err);
    const int64_t waiting = request_list_sum(states.waiting, name, STR(""));
    const int64_t jobs = request_list_sum(states.jobs, name, STR(""));
    if (!rules_agent(states.rules, name) && !waiting && !jobs)
        return routes_refuse(x, MHD_HTTP_NOT_FOUND, NO_SUCH_AGENT);

    CLEANUP(doc_release) struct doc data = page_begin(x, "Freeze an agent");
    doc_string(data, "name", name);
    doc_optional(data, "team", teams_find(states.teams, name));
    doc_string(data, "back", way_back(back));
    doc_int(data, "waiting", waiting);
    doc_int(data, "jobs", jobs);
    return page_send(x, MHD_HTTP_OK, "freeze", data, err);
}

/* An agent that has left the rules may still have jobs to stop, or be frozen. Nothing changes for a
 * name that has none of that. A refusal is made the reply. */
static bool change(struct exchange *x, size_t *stopped, bool *exists, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct str name = x->path_arg;
    const struct rules *rules = NULL;
    struct freeze_details earlier = {0};
    const bool freeze = exchange_verb_is(x, "freeze");
    if (!txn_begin(x->service->store, &txn, err) || !check_right(x, &txn, freeze, err))
        return false;
    if (x->reply.status || !str_is_name(name, "_-", 64))
        return true;
    if (!active_rules_borrow(x->service->active_rules, &x->arena, &rules, err) ||
        !(freeze ? frozen_details(&txn, name, &earlier, err) &&
                       freeze_agent(&txn, name, x->account->name, stopped, err)
                 : freeze_lift(&txn, name, x->account->name, exists, err)))
        return false;
    *exists = *exists || earlier.at || *stopped || rules_agent(rules, name);
    return !*exists || txn_commit(&txn, err);
}

/* Unfreezing an agent that has left the rules ends it, so a second tap finds none. */
bool agent_pages_freeze(struct exchange *x, struct error *err)
{
    const bool freeze = exchange_verb_is(x, "freeze");
    size_t stopped = 0;
    bool exists = false;
    struct str back = {0};
    if (!exchange_form(x, "back", &back, err) || !change(x, &stopped, &exists, err))
        return false;
    if (x->reply.status)
        return true;
    return exists || !freeze ? exchange_redirect(x, way_back(back), err)
                             : routes_refuse(x, MHD_HTTP_NOT_FOUND, NO_SUCH_AGENT);
}

bool agent_pages_api_freeze(struct exchange *x, struct error *err)
{
    size_t stopped = 0;
    bool exists = false;
    if (!change(x, &stopped, &exists, err))
        return false;
    if (x->reply.status)
        return true;
    if (!exists)
        return routes_refuse(x, MHD_HTTP_NOT_FOUND, NO_SUCH_AGENT);
    const struct doc out = exchange_reply_json(x, MHD_HTTP_OK);
    doc_string(out, "name", x->path_arg);
    doc_bool(out, "frozen", exchange_verb_is(x, "freeze"));
    doc_int(out, "stopped", (int64_t)stopped);
    return true;
}
