/* teams - the team of each agent, as the rules last said. The table is `agent_teams`.
 *
 * An agent that leaves the rules keeps its team here, so that its past stays with that team.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/store/store.h"

/* Sorted by agent. Agents without a team are left out. */
struct teams {
    struct agent_team {
        struct str agent, team;
    } * items;
    size_t count;
};

MUST_CHECK bool teams_save(struct txn *txn, const struct rules *rules, struct error *err);
MUST_CHECK bool teams_load(struct txn *txn, struct teams *out, struct error *err);
struct str teams_find(struct teams teams, struct str agent); /* empty if it has none */
/* Both of those. `agent` may be hostile. */
MUST_CHECK bool teams_get(struct txn *txn, struct str agent, struct str *team, struct error *err);
