/* agent - one entry of `agents`: how it proves who it is, whose it is, and which tools it has.
 *
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "common/yaml_node.h"
#include "warden/policy/tool.h"

/* `map` is a value of `agents`, and its key is the name. The tools of `rules` are loaded. */
MUST_CHECK bool agent_load(struct arena *arena, const struct rules *rules, const struct node *map,
                           struct agent *out, struct error *err);
/* Once all agents are loaded. */
bool agent_has_tool(const struct agent *agent, const struct tool *tool);
