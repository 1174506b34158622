#include "warden/notify/notifier.h"
#include "common/program.h"
#include "warden/notify/endpoint.h"

#include <sys/param.h>
#include <unistd.h>

bool notifier_load(const struct config *config, const char *ca_setting, struct notifier *notifier,
                   struct error *err)
{
    notifier->ca = config_text(config, ca_setting);
    return endpoint_site(config, &notifier->site, err) &&
           (!notifier->ca || access(notifier->ca, R_OK) == 0 ||
            fail_errno(err, "%s: cannot read %s", ca_setting, notifier->ca));
}

/* Events may have overtaken it. Another notification then tells of them. */
static bool is_news(const struct notification *notification, const struct request_row *row)
{
    return row && row->prompt.len && row->status != STATUS_CHECKING &&
           (row->status == STATUS_PENDING) == str_is(notification->kind, NOTIFICATION_ASK);
}

static bool pause_route(const struct fold *fold, int64_t retry_after_ms, struct error *err)
{
    const int64_t ms = MAX(retry_after_ms, delivery_backoff_ms(fold->lane.refusals));
    return program_stopping() || /* we may have broken the call off ourselves */
           (notifications_spend_quota(fold->txn, fold->notification, fold->route->name, ms, err) &&
            fold_postpone(fold, err));
}

static bool send_summary(struct fold *fold, struct error *err)
{
    const struct notifier *notifier = fold->attempt->sink->settings;
    const struct notice_route *route =
        notice_routes_find(&notifier->routes, fold->notification->audience);
    if (!route)
        return fold_end_lane(fold, err);
    bool has_shrunk = false;
    if (str_is(fold->notification->kind, NOTIFICATION_ASK) &&
        !notifications_drop_answered(fold->txn, fold->notification, &has_shrunk, err))
        return false;
    if (has_shrunk) /* what is left gets another turn */
        return true;
    struct request_row *row = NULL;
    if (!requests_get_current(fold->txn, fold->notification->key, ROW_READ, &row, err))
        return false;
    if (!is_news(fold->notification, row))
        return delivery_done(fold->attempt, err);

    bool is_due = false;
    struct summary summary;
    if (!fold_plan(fold, route, notifier->per_minute, &is_due, err) ||
        (is_due && !summary_write(fold, row, notifier->site, &summary, err)))
        return false;
    if (!is_due)
        return true;

    int64_t retry_after_ms = 0;
    struct error why = {0};
    if (!notifier->send(notifier, fold, &summary, &retry_after_ms, &why)) {
        delivery_log_failure(fold->attempt->delivery, route->name.ptr, &why);
        return pause_route(fold, retry_after_ms, err);
    }
    delivery_log_recovery(fold->attempt->delivery, route->name.ptr);
    return fold_sent(fold, (struct notice_post){0}, err);
}

static bool deliver(struct delivery_attempt *attempt, struct error *err)
{
    return fold_deliver(attempt, send_summary, err);
}

bool notifier_run(const struct service *service, const char *sink, const struct notifier *notifier,
                  struct error *err)
{
    return delivery_run(service, &(struct sink){sink, deliver, notifier}, err);
}
