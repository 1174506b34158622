/* decide - deciding, for the rest of policy/. */
#pragma once
#include "warden/policy/tool.h"

/* As policy_decide_with(), by the tool's own set and whether or not the agent has the tool. */
struct decision decide_for_tool(const struct agent *agent, const struct tool *tool,
                                const struct request *request, const struct evidence *evidence,
                                int64_t now_ms, struct arena *arena);
/* The same for the request's tool, which the rules have, and by both sets if they are a pair. */
struct decision decide_dry_run(const struct rules *rules, const struct agent *agent,
                               const struct request *request, const struct evidence *evidence,
                               int64_t now_ms, struct arena *arena);
