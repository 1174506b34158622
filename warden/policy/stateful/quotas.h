/* quotas - what holds an agent back whatever the tool: its caps and its breaker.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"
#include "warden/policy/policy.h"

#define QUOTAS_KEYS "max_waiting max_running breaker"

/* From the agent's map. */
MUST_CHECK bool quotas_load(const struct node *map, struct agent_quotas *out, struct error *err);
/* Has the last word on a decision. `facts` may be NULL, as in state_query.h. */
MUST_CHECK bool quotas_apply(struct arena *arena, const struct agent *agent,
                             const struct request *request, const struct state_facts *facts,
                             struct decision *decision, struct error *err);
