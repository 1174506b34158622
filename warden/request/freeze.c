#include "warden/request/freeze.h"
#include "common/clock.h"
#include "warden/request/grant.h"
#include "warden/request/trial.h"
#include "warden/runtime/alert.h"
#include "warden/store/frozen_agents.h"

bool freeze_lift_is_for(const struct account *account, struct str team)
{
    return accounts_may_manage(account, team) && (team.len || account->role == ROLE_ADMIN);
}

static bool stop_all(struct txn *txn, struct str agent, struct str actor, struct str reason,
                     size_t *stopped, struct error *err)
{
    const struct alert alert = {
        .kind = "freeze", .subject = {.agent = agent, .actor = actor}, .reason = reason};
    struct request_rows open = {0};
    if (!audit_add(txn, "agent.frozen", alert.subject, NULL, err) ||
        !alert_raise(txn, &alert, err) || !requests_lock_open(txn, agent, &open, err))
        return false;
    for (size_t i = 0; i < open.count; i++)
        if (!request_cancel(txn, &open.items[i], alert.reason, actor, err))
            return false;
    *stopped = open.count;
    size_t revoked = 0;
    return grant_revoke(txn, (struct grant_choice){.agent = agent}, actor, &revoked, err);
}

bool freeze_agent(struct txn *txn, struct str agent, struct str actor, size_t *stopped,
                  struct error *err)
{
    *stopped = 0;
    bool changed = false;
    return frozen_set(txn, agent, actor, true, &changed, err) &&
           (!changed || stop_all(txn, agent, actor, STR("The agent was frozen."), stopped, err));
}

bool freeze_by_breaker(struct txn *txn, const struct state_effects *effects, struct error *err)
{
    const struct str agent = effects->owner.agent;
    bool changed = false;
    size_t stopped = 0;
    struct str reason = {0};
    return arena_printf(&txn->arena, &reason, err,
                        "The agent was frozen by its breaker, for too many denials within %s.",
                        clock_format_span(effects->reservations->window_ms).text) &&
           frozen_add(txn, agent, STR(""), &changed, err) &&
           (!changed || stop_all(txn, agent, STR(""), reason, &stopped, err));
}

bool freeze_lift(struct txn *txn, struct str agent, struct str actor, bool *was_frozen,
                 struct error *err)
{
    const struct audit_subject subject = {.agent = agent, .actor = actor};
    return frozen_set(txn, agent, actor, false, was_frozen, err) &&
           (!*was_frozen || audit_add(txn, "agent.unfrozen", subject, NULL, err));
}
