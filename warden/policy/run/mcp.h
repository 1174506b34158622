/* mcp - the rule file's `servers`, and the tools of kind `mcp` that name them (docs/tools.md).
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/sandbox_spec.h"

struct mcp_server;
struct mcp_servers;

/* `map` is NULL for none. */
MUST_CHECK bool mcp_servers_load(struct arena *arena, const struct node *map,
                                 const struct mcp_servers **out, struct error *err);
MUST_CHECK bool mcp_servers_find(const struct mcp_servers *servers, const struct node *name,
                                 const struct mcp_server **out, struct error *err);
/* Writes the members "run" and "sandbox" of an action that lists the server's tools. */
MUST_CHECK bool mcp_put_listing(struct arena *arena, struct buf *out,
                                const struct mcp_server *server, const struct scope *scope,
                                struct error *err);

/* Joins a loaded `run` of this kind to its server, whose sandbox is the tool's. `tool` is the
 * tool's whole map. */
MUST_CHECK bool mcp_bind(void *self, const struct mcp_servers *servers, const struct node *tool,
                         const struct sandbox_spec **out, struct error *err);
