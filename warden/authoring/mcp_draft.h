/* mcp_draft - a rule file's `tools` and `rules` for what an MCP server has listed.
 *
 * Trust:   the list is hostile. Of its text only names, short choices and patterns become part of a
 *          declaration. Descriptions become comments that are safe on a terminal.
 * Errors:  a tool that cannot be declared is left out, with a comment that says why.
 */
#pragma once
#include "common/json.h"
#include "warden/policy/run/mcp.h"

struct mcp_draft {
    const struct mcp_servers *servers;
    struct str server;
    const struct json *listed; /* a report's output.mcp.tools */
};

/* Gives the names of the tools that it has declared. */
MUST_CHECK bool mcp_draft_write(struct arena *arena, struct buf *out, const struct mcp_draft *draft,
                                struct str_list *names, struct error *err);
