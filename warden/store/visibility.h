/* visibility - which requests and agents an account may see. Every query made for an account goes
 * by this.
 *
 * Auditors and admins see all. An approver sees each request of its own teams' agents (teams.h),
 * and each that one of its groups was asked about. Postgres keeps those groups in the column
 * `audience`, which it derives from `needs`. Where no group was named, every approver was asked,
 * which stops counting once the agent has a team.
 *
 * A `viewer` is an account, or NULL for a command that works on the database and sees all.
 */
#pragma once
#include "warden/store/accounts.h"

bool visibility_is_total(const struct account *viewer);
/* Whether it sees an agent of that team, which is empty for none, in lists and totals. */
bool visibility_sees_team(const struct account *viewer, struct str team);
/* *sees is false too if there is no such request. `id` may be hostile. */
MUST_CHECK bool visibility_check(struct txn *txn, const struct account *viewer, struct str id,
                                 bool *sees, struct error *err);

/* For warden/store/: a condition on a row of `requests`, one on any row with an `agent`, and the
 * value for their parameter. That is empty, or three lists with ";" between: the viewer's groups,
 * the agents of its teams, and those of other teams. Where the second is empty, the planner drops
 * its test and can use the index of `audience`. */
// clang-format off
#define SQL_IS_VISIBLE(parameter)                                                            \
    "(" parameter " = '' OR split_part(" parameter ", ';', 2) <> ''"                         \
    " AND agent = ANY (" SQL_VIEWER_LIST(parameter, 2) ")"                                   \
    " OR audience <> '{}' AND audience && " SQL_VIEWER_LIST(parameter, 1)                    \
    " AND (audience[1] <> '' OR " SQL_AGENT_IS_VISIBLE(parameter) "))"
#define SQL_AGENT_IS_VISIBLE(parameter) "agent <> ALL (" SQL_VIEWER_LIST(parameter, 3) ")"
#define SQL_VIEWER_LIST(parameter, n) "string_to_array(split_part(" parameter ", ';', " #n "), ',')"
// clang-format on
MUST_CHECK bool visibility_parameter(struct txn *txn, const struct account *viewer, struct str *out,
                                     struct error *err);
