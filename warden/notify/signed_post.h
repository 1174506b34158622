/* signed_post - one call of a webhook, signed as Standard Webhooks describes.
 *
 * Trust:   no error holds the key or the URL.
 */
#pragma once
#include "common/config.h"
#include "common/http_client.h"

/* The key in the setting of that name; empty if it is not set. */
MUST_CHECK bool signed_post_key(struct arena *arena, const struct config *config, const char *name,
                                struct str *out, struct error *err);

struct signed_post {
    struct str url;
    struct str key; /* if empty, it goes unsigned */
    struct str id;
    struct http_call call; /* with the body */
};

/* True for a 2xx answer. After any other, *retry_after_ms is what it asked for. */
MUST_CHECK bool signed_post_send(struct arena *arena, struct signed_post post,
                                 int64_t *retry_after_ms, struct error *err);
