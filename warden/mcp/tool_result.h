/* tool_result - a result of ours as the answer to a tools/call: text for a model to read, and
 * whatever else the tool gave.
 *
 * Trust:   the output is hostile, and is labelled if it is marked `untrusted`. The Python client's
 *          Result.text words results in the same way.
 */
#pragma once
#include "warden/mcp/rpc.h"
#include "warden/request/kept_parts.h"

/* The reason of such a result is the rule's, which need not say so. */
#define TOOL_RESULT_WAITS "It waits for a person's approval."

struct tool_answer {
    const struct json *result;    /* NULL if a handle named no request */
    const struct json *content;   /* or NULL: the blocks that it had no room for */
    const struct kept_read *read; /* or NULL: a piece of its output, to give in its place */
    struct str revision;          /* of MCP, that the client speaks */
    bool joined;                  /* an earlier call made the request */
};

/* Adds nothing if it fails. */
MUST_CHECK bool tool_result_put(struct buf *out, const struct rpc *request,
                                const struct tool_answer *answer, struct error *err);
