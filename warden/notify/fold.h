/* fold - what the sinks that people read have in common: a route gets no message twice, and a lane
 * that floods it gets one digest a minute.
 *
 * Errors: these fail only if the database does.
 */
#pragma once
#include "warden/notify/delivery.h"
#include "warden/notify/notice_routes.h"
#include "warden/store/notice_posts.h"

struct fold {
    struct delivery_attempt *attempt;
    struct txn *txn; /* these two are the attempt's */
    const struct notification *notification;
    struct lane lane;

    /* Set by fold_plan(). */
    const struct notice_route *route;
    bool is_digest; /* the message stands for the whole lane */
};

/* A sink's deliver(). It calls `send` unless the lane is held. If that fails, and not with
 * ERR_RETRY, the lane alone is put off. */
MUST_CHECK bool fold_deliver(struct delivery_attempt *attempt,
                             bool (*send)(struct fold *, struct error *), struct error *err);

/* Whether a new message is due on the route, whose quota has the route's name. If not, the
 * notification has been ended or put off. */
MUST_CHECK bool fold_plan(struct fold *fold, const struct notice_route *route, int64_t per_minute,
                          bool *is_due, struct error *err);
/* The far end has taken that message. `post` may have its `channel` and `ts`. */
MUST_CHECK bool fold_sent(const struct fold *fold, struct notice_post post, struct error *err);

/* Holds the lane for longer each time. */
MUST_CHECK bool fold_postpone(const struct fold *fold, struct error *err);
MUST_CHECK bool fold_end_lane(const struct fold *fold, struct error *err);
