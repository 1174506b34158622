/* plain_http - http_send() for an http:// URL whose host is an address or localhost.
 *
 * A hook starts for every tool call, and loading libcurl takes longer than all that it does. This
 * needs no shared library, and no resolver. Of a call it knows the URL, the path, the body, the
 * token and the time-out, which counts for each step.
 */
#pragma once
#include "common/http_client.h"

bool plain_http_reaches(const char *base_url);
MUST_CHECK bool plain_http_send(struct arena *arena, const struct http_call *call,
                                struct http_reply *reply, struct error *err);
