/* client - the few things that warden asks of an MCP server, in both eras of the protocol.
 *
 * It offers the server no capability, and keeps nothing of its `instructions`.
 *
 * Errors:  as in rpc_client.h.
 */
#pragma once
#include "executor/mcp/rpc_client.h"

struct client_pin {
    char text[80]; /* "sha256:" and the digest of the definition, with its keys sorted */
};

struct client_tool {
    struct str name;
    struct client_pin pin;
    const struct json *definition;
};

struct client_tools {
    struct client_tool *items;
    size_t count;
};

/* Greets the server if need be, and asks it now. The tools live in the job's arena; with a name in
 * `only`, just those that have it. */
MUST_CHECK bool client_list(struct conversation *conversation, struct str only,
                            struct client_tools *out, struct error *err);
/* `exchange` starts zeroed, and gets the answer. */
MUST_CHECK bool client_call(struct conversation *conversation, const struct client_tool *tool,
                            const struct json *arguments, struct exchange *exchange,
                            struct error *err);
