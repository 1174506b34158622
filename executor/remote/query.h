/* query - one HTTP/1.1 request over a transfer, for the `http` tool and for remote MCP servers.
 *
 *     transfer_begin, add to `headers`, query_authorize, query_prepare, transfer_perform
 *
 * Memory:  CLEANUP(query_release) struct query query = {0}. That wipes the headers, since one may
 *          be a credential. It must not be moved.
 * Errors:  phrases, for the caller's sentence.
 */
#pragma once
#include "executor/remote/transfer.h"

struct query {
    struct transfer transfer;
    struct curl_slist *headers;
    bool connected; /* so the server may have received it */
};

/* Adds the header that the action's `auth` asks for, if it has one. */
MUST_CHECK bool query_authorize(struct query *query, struct error *err);
/* `body` is the zeroed str for none. It and `method` have to outlast the transfer. */
MUST_CHECK bool query_prepare(struct query *query, const char *method, struct str body,
                              curl_write_callback on_body, void *context, struct error *err);
/* Of the last answer, which may be an interim one; 0 while there is none. */
long query_status(const struct query *query);
struct str query_header(const struct query *query, const char *name); /* zeroed if absent */
void query_release(struct query *query);
