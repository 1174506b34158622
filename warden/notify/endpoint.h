/* endpoint - what Slack and the alert webhook share: secrets in settings, URLs, and HMAC.
 *
 * Trust:   no error holds a secret or a URL.
 */
#pragma once
#include "common/config.h"
#include "common/http_client.h"

/* secret_of_setting(), for the setting of that name. */
MUST_CHECK bool endpoint_setting(struct arena *arena, const struct config *config, const char *name,
                                 struct str *out, struct error *err);

/* Fills in the address and the time-out of `call`, and sends it. */
MUST_CHECK bool endpoint_post(struct arena *arena, struct str url, struct http_call call,
                              struct http_reply *reply, struct error *err);

struct endpoint_mac {
    char bytes[32];
};
/* HMAC-SHA256 over `head` and then `body`. */
struct endpoint_mac endpoint_mac(struct str key, struct str head, struct str body);
