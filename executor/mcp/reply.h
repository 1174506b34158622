/* reply - what a server has answered, for a report. All of it passes the report's filter. */
#pragma once
#include "executor/mcp/client.h"

/* Puts the answer to a call into the report, which then points into the arena, and fails the report
 * if the tool failed. False, with a phrase as in rpc_client.h, if the answer is malformed. */
MUST_CHECK bool reply_capture(struct arena *arena, const struct exchange *call,
                              struct report *report, struct error *err);
/* Writes the member "tools", each with its `pin` and its `definition`. */
void reply_put_tools(struct buf *out, struct filter *filter, struct client_tools tools);
