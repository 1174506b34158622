/* server - answer one MCP message, in the handshake revisions or in the stateless one.
 *
 * Nothing is remembered of a handshake, so any warden can take any message. docs/mcp.md is the
 * manual.
 *
 * Trust:   the message and the headers are hostile. Only the body is acted on.
 */
#pragma once
#include "warden/mcp/call.h"

/* Zeroed where a header is absent. */
struct mcp_headers {
    struct str version, method, name;
};

struct mcp_answer {
    unsigned status;         /* of HTTP */
    struct buf *body;        /* set by the caller. Stays empty for a notification, and for a call */
    bool initialized;        /* the client needs an Mcp-Session-Id */
    struct mcp_call *call;   /* is to be advanced, and gives the answer */
    struct mcp_call *cancel; /* is to be advanced before the status is sent */
};

/* A bad message is an answer, not an error. */
MUST_CHECK bool mcp_server_answer(const struct mcp_caller *caller,
                                  const struct mcp_headers *headers, struct str message,
                                  struct mcp_answer *answer, struct error *err);
