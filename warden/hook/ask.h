/* ask - have the warden decide the requests of one tool call, and wait for people for a while.
 *
 * Errors:  anything but a yes to every request is one, with a text for the agent's model.
 */
#pragma once
#include "common/clock.h"
#include "common/http_client.h"
#include "warden/hook/event.h"

#define ASK_REPLY_MS (5 * SECOND_MS) /* how long an answer may take, beyond the wait for people */

struct hook_server {
    const char *url, *token, *ca_file; /* the last two may be NULL */
    /* http_send(), or what does the same. */
    bool (*send)(struct arena *, const struct http_call *, struct http_reply *, struct error *);
};

MUST_CHECK bool ask_for_call(struct arena *arena, const struct hook_server *server,
                             const struct hook_call *call, int64_t wait_ms, struct error *err);
