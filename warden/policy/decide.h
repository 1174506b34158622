/* decide - deciding, for the rest of policy/. */
#pragma once
#include "warden/policy/tool.h"

/* As policy_decide_with(), whether or not the agent has the tool. */
struct decision decide_for_tool(const struct agent *agent, const struct tool *tool,
                                const struct request *request, const struct evidence *evidence,
                                int64_t now_ms, struct arena *arena);
