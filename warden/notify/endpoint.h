/* endpoint - what the sinks share: secrets in settings, URLs, and HMAC.
 *
 * Trust:   no error holds a secret or a URL.
 */
#pragma once
#include "common/config.h"
#include "common/http_client.h"
#include "warden/notify/notice_routes.h"

/* secret_of_setting(), for the setting of that name. */
MUST_CHECK bool endpoint_setting(struct arena *arena, const struct config *config, const char *name,
                                 struct str *out, struct error *err);

/* A routes' read(), for URLs. */
MUST_CHECK bool endpoint_read_route(struct arena *arena, const char *setting, struct str value,
                                    struct notice_route *route, struct error *err);
/* How a link to one of the warden's pages starts. It has no last slash. */
MUST_CHECK bool endpoint_site(const struct config *config, struct str *out, struct error *err);

/* Fills in the address and the time-out of `call`, and sends it. */
MUST_CHECK bool endpoint_post(struct arena *arena, struct str url, struct http_call call,
                              struct http_reply *reply, struct error *err);

struct endpoint_mac {
    char bytes[32];
};
/* HMAC-SHA256 over `head` and then `body`. */
struct endpoint_mac endpoint_mac(struct str key, struct str head, struct str body);
