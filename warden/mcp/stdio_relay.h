/* stdio_relay - MCP on standard input and output, by way of a warden's /mcp.
 *
 * It decides nothing: each line becomes a POST with the headers that HTTP demands, on a thread of
 * its own, and each message of the reply becomes a line. Nothing else goes to standard output.
 */
#pragma once
#include "common/http_client.h"

/* `warden` has the address, the path and the token. Returns at the end of input, when every call
 * has been answered. */
MUST_CHECK bool stdio_relay_run(const struct http_call *warden, struct error *err);
