#include "warden/notify/fold.h"

/* A route that has had this many agents' worth of messages lets each lane post only one. */
enum { BUSY_ROUTE_AGENTS = 5 };

bool fold_postpone(const struct fold *fold, struct error *err)
{
    const int64_t refusals = fold->lane.refusals;
    return notifications_hold(fold->txn, fold->notification,
                              fold->txn->now + delivery_backoff_ms(refusals), refusals + 1, err);
}

bool fold_end_lane(const struct fold *fold, struct error *err)
{
    return notifications_done(fold->txn, fold->notification->sink, fold->lane.ids, err);
}

bool fold_deliver(struct delivery_attempt *attempt, bool (*send)(struct fold *, struct error *),
                  struct error *err)
{
    struct fold fold = {
        .attempt = attempt, .txn = attempt->txn, .notification = attempt->notification};
    if (!notifications_lane(fold.txn, fold.notification, &fold.lane, err))
        return false;
    if (fold.lane.held_until)
        return notifications_hold(fold.txn, fold.notification, fold.lane.held_until,
                                  fold.lane.refusals, err);
    if (send(&fold, err))
        return true;
    if (err->kind == ERR_RETRY)
        return false;
    /* A request that we cannot write out must not block the others. */
    delivery_log_failure(attempt->delivery, fold.notification->lane.ptr, err);
    return fold_postpone(&fold, err);
}

/* Two of its groups may share a route. */
static bool was_sent(const struct fold *fold, bool *sent, struct error *err)
{
    struct notice_posts posts = {0};
    if (!notice_posts_of(fold->txn, fold->notification, &posts, err))
        return false;
    *sent = false;
    for (const struct notice_post *post = posts.items; post < posts.items + posts.count; post++)
        *sent |= !post->is_superseded && str_equal(post->route, fold->route->name) &&
                 str_equal(post->kind, fold->notification->kind);
    return true;
}

bool fold_plan(struct fold *fold, const struct notice_route *route, int64_t per_minute,
               bool *is_due, struct error *err)
{
    fold->route = route;
    *is_due = false;
    bool waits = false, sent = false;
    if (!notifications_await_quota(fold->txn, fold->notification, route->name, &waits, err))
        return false;
    if (waits)
        return true;

    struct notice_minute minute = {0};
    if (!was_sent(fold, &sent, err) ||
        !notice_posts_minute(fold->txn, fold->notification, route->name, &minute, err))
        return false;
    if (sent)
        return delivery_done(fold->attempt, err);

    const int64_t limit = minute.on_route >= BUSY_ROUTE_AGENTS * per_minute ? 1 : per_minute;
    fold->is_digest = minute.singles + (int64_t)fold->lane.ids.count > limit;
    if (fold->is_digest && minute.next_digest > fold->txn->now)
        return notifications_hold(fold->txn, fold->notification, minute.next_digest, 0, err);
    *is_due = true;
    return true;
}

bool fold_sent(const struct fold *fold, struct notice_post post, struct error *err)
{
    post.kind = fold->notification->kind;
    post.key = fold->is_digest ? STR("") : fold->notification->key;
    post.route = fold->route->name;
    return notice_posts_add(fold->txn, fold->notification, &post, err) &&
           (fold->is_digest ? fold_end_lane(fold, err) : delivery_done(fold->attempt, err));
}
