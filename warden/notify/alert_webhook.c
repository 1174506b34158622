#include "warden/notify/alert_webhook.h"
#include "common/curl_util.h"
#include "warden/notify/delivery.h"
#include "warden/notify/endpoint.h"
#include "warden/notify/signed_post.h"

#define URL_SETTING "alerts.webhook_url"
#define SECRET_SETTING "alerts.webhook_secret"

bool alert_webhook_load(struct arena *arena, const struct config *config,
                        const struct alert_webhook **out, struct error *err)
{
    *out = NULL;
    struct alert_webhook *webhook = ARENA_NEW(arena, struct alert_webhook, 1, err);
    if (!webhook || !endpoint_setting(arena, config, URL_SETTING, &webhook->url, err) ||
        !signed_post_key(arena, config, SECRET_SETTING, &webhook->key, err))
        return false;
    if (!webhook->url.len && !webhook->key.len)
        return true;
    if (!webhook->url.len || !webhook->key.len)
        return fail(err, ERR_INVALID,
                    "set both " URL_SETTING " and " SECRET_SETTING ", or neither");
    *out = webhook;
    return curl_util_check_url(URL_SETTING, webhook->url, err);
}

static bool deliver(struct delivery_attempt *attempt, struct error *err)
{
    const struct alert_webhook *webhook = attempt->sink->settings;
    const struct signed_post post = {.url = webhook->url,
                                     .key = webhook->key,
                                     .id = attempt->notification->key,
                                     .call = {.json = attempt->notification->payload}};
    int64_t retry_after_ms = 0;
    struct error why = {0};
    if (!signed_post_send(&attempt->txn->arena, post, &retry_after_ms, &why)) {
        delivery_log_failure(attempt->delivery, URL_SETTING, &why);
        return delivery_pause_sink(attempt, retry_after_ms, err);
    }
    delivery_log_recovery(attempt->delivery, URL_SETTING);
    return delivery_done(attempt, err);
}

bool alert_webhook_run(const struct service *service, struct error *err)
{
    return delivery_run(service, &(struct sink){SINK_ALERTS, deliver, service->alert_webhook}, err);
}
