/* tool_result - a result of ours as the answer to a tools/call: text for a model to read.
 *
 * Trust:   the output is hostile. If it is marked `untrusted`, it stands between two lines that
 *          hold its own SHA-256, which it therefore cannot hold itself. The Python client's
 *          Result.text words results in the same way.
 */
#pragma once
#include "warden/mcp/rpc.h"

/* The reason of such a result is the rule's, which need not say so. */
#define TOOL_RESULT_WAITS "It waits for a person's approval."

/* `result` is NULL if a handle named no request. `joined`: an earlier call made the request.
 * Adds nothing if it fails. */
MUST_CHECK bool tool_result_put(struct buf *out, const struct rpc *request,
                                const struct json *result, bool joined, struct error *err);
