/* headers - what an HTTP request to an MCP server says beside its body. */
#pragma once
#include "common/curl_util.h"
#include "executor/mcp/rpc_client.h"

/* All but the credential. `exchange` is NULL for a message that needs no answer. */
MUST_CHECK bool headers_add(const struct rpc_client *link, const struct exchange *exchange,
                            struct curl_slist **list, struct error *err);
