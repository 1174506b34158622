/* http_request - one HTTP/1.1 request over a transfer, for the `http` tool and for remote MCP
 * servers.
 *
 *     transfer_begin, add to `headers`, http_request_authorize, http_request_prepare,
 * transfer_perform
 *
 * Memory:  CLEANUP(http_request_release) struct http_request http = {0}. That wipes the headers,
 *          since one may be a credential. It must not be moved.
 * Errors:  phrases, for the caller's sentence.
 */
#pragma once
#include "executor/remote/transfer.h"

struct http_request {
    struct transfer transfer;
    struct curl_slist *headers;
    bool connected; /* so the server may have received it */
};

/* Adds the header that the action's `auth` asks for, if it has one. */
MUST_CHECK bool http_request_authorize(struct http_request *http, struct error *err);
/* `body` is the zeroed str for none. It and `method` have to outlast the transfer. */
MUST_CHECK bool http_request_prepare(struct http_request *http, const char *method, struct str body,
                                     curl_write_callback on_body, void *context, struct error *err);
/* Of the last answer, which may be an interim one; 0 while there is none. */
long http_request_status(const struct http_request *http);
struct str http_request_header(const struct http_request *http,
                               const char *name); /* zeroed if absent */
void http_request_release(struct http_request *http);
