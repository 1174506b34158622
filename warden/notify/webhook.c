#include "warden/notify/webhook.h"
#include "common/clock.h"
#include "common/curl_util.h"
#include "warden/notify/delivery.h"
#include "warden/notify/endpoint.h"

#include <inttypes.h>
#include <sodium.h>

#define URL_SETTING "alerts.webhook_url"
#define SECRET_SETTING "alerts.webhook_secret"
#define SECRET_PREFIX STR("whsec_")
enum { SHORTEST_KEY = 24, LONGEST_KEY = 64 };

struct webhook {
    struct str url;
    unsigned char key[LONGEST_KEY];
    size_t key_len;
};

static bool read_key(struct str secret, struct webhook *webhook, struct error *err)
{
    if (str_starts(secret, SECRET_PREFIX))
        secret = str_skip(secret, SECRET_PREFIX.len);
    return (sodium_base642bin(webhook->key, LONGEST_KEY, secret.ptr, secret.len, NULL,
                              &webhook->key_len, NULL, sodium_base64_VARIANT_ORIGINAL) == 0 &&
            webhook->key_len >= SHORTEST_KEY) ||
           fail(err, ERR_INVALID,
                SECRET_SETTING " has to be whsec_ and the base64 of %d to %d bytes; make one with "
                               "`echo whsec_$(openssl rand -base64 32)`",
                SHORTEST_KEY, LONGEST_KEY);
}

bool webhook_load(struct arena *arena, const struct config *config, const struct webhook **out,
                  struct error *err)
{
    *out = NULL;
    struct webhook *webhook = ARENA_NEW(arena, struct webhook, 1, err);
    struct str secret = {0};
    if (!webhook || !endpoint_setting(arena, config, URL_SETTING, &webhook->url, err) ||
        !endpoint_setting(arena, config, SECRET_SETTING, &secret, err))
        return false;
    if (!webhook->url.len && !secret.len)
        return true;
    if (!webhook->url.len || !secret.len)
        return fail(err, ERR_INVALID,
                    "set both " URL_SETTING " and " SECRET_SETTING ", or neither");
    *out = webhook;
    return curl_util_check_url(URL_SETTING, webhook->url, err) && read_key(secret, webhook, err);
}

static bool post(struct arena *arena, const struct webhook *webhook,
                 const struct notification *alert, struct http_reply *reply, struct error *err)
{
    const int64_t now = clock_now() / SECOND_MS;
    struct str head = {0}, headers[3] = {0};
    if (!arena_printf(arena, &head, err, "%.*s.%" PRId64 ".", STR_ARG(alert->key), now))
        return false;
    const struct str key = {(const char *)webhook->key, webhook->key_len};
    const struct endpoint_mac mac = endpoint_mac(key, head, alert->payload);
    CLEANUP(buf_release) struct buf signature = buf_with_limit(KIB);
    buf_add_text(&signature, "webhook-signature: v1,");
    digest_add_base64(&signature, (struct str){mac.bytes, sizeof mac.bytes});

    const struct http_call call = {.json = alert->payload,
                                   .headers = {headers, ARRAY_LEN(headers)}};
    return arena_printf(arena, &headers[0], err, "webhook-id: %.*s", STR_ARG(alert->key)) &&
           arena_printf(arena, &headers[1], err, "webhook-timestamp: %" PRId64, now) &&
           buf_finish(&signature, &headers[2], err) &&
           endpoint_post(arena, webhook->url, call, reply, err) &&
           (reply->status / 100 == 2 ||
            fail(err, ERR_RETRY, "the answer was HTTP %ld, not 2xx", reply->status));
}

static bool deliver(struct delivery_attempt *attempt, struct error *err)
{
    struct http_reply reply = {0};
    struct error why = {0};
    if (!post(&attempt->txn->arena, attempt->service->webhook, attempt->notification, &reply,
              &why)) {
        delivery_log_failure(attempt->delivery, URL_SETTING, &why);
        return delivery_pause_sink(attempt, reply.retry_after_ms, err);
    }
    delivery_log_recovery(attempt->delivery, URL_SETTING);
    return delivery_done(attempt, err);
}

bool webhook_run(const struct service *service, struct error *err)
{
    static const struct sink sink = {.name = SINK_WEBHOOK, .deliver = deliver};
    return delivery_run(service, &sink, service->webhook, err);
}
