/* mcp - actions of the kind `mcp`: a call to a tool of an MCP server (docs/tools.md).
 *
 * Trust:   the action's form is checked in full. The server is hostile: a tool is called only while
 *          its definition has the pinned digest, and a server that breaks the protocol is ended.
 * Threads: any.
 */
#pragma once
#include "executor/mcp/instance.h"

struct mcp;

MUST_CHECK bool mcp_new(struct mcp_context context, struct mcp **out, struct error *err);
void mcp_free(struct mcp *mcp); /* before the sandboxes' pools close; NULL is fine */

bool mcp_takes(const struct json *run);
/* Writes a report. False, with none, if the server heard nothing of the action. */
MUST_CHECK bool mcp_run(struct mcp *mcp, const struct runner_task *task,
                        const struct secrets *secrets, struct filter *filter, struct buf *out,
                        struct error *err);
