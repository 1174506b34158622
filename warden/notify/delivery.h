/* delivery - take a sink's notices in turn and have them delivered, until the program stops.
 *
 * A notice leaves when the far end has taken it, so a crash can repeat one and loses none. An
 * orderly stop waits for the answer to a call that has gone out, and repeats nothing.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/notifications.h"

#define DELIVERY_TIMEOUT_MS 10000

struct delivery;

struct attempt_context {
    const struct service *service;
    struct delivery *delivery;
    struct txn *txn;
    const struct notification *notification;
    int64_t failures;
};

struct sink {
    const char *name;
    /* Has to end the notice or put it off. False only if the database failed. */
    bool (*deliver)(struct attempt_context *attempt_context, struct error *err);
    bool (*tidy)(struct txn *txn, struct error *err); /* once a minute; may be NULL */
};

/* Before anything can happen that the sink should hear of. */
MUST_CHECK bool delivery_enrol(const struct service *service, const char *sink, struct error *err);
/* A warden that lacks the sink's settings sends nothing, and ends the sink if nobody else does. */
MUST_CHECK bool delivery_run(const struct service *service, const struct sink *sink, bool set_up,
                             struct error *err);

/* From a second to a minute. */
int64_t delivery_backoff_ms(int64_t failures);
/* The far end is away or busy: all wardens leave it alone for a while, and at least that long. */
MUST_CHECK bool delivery_rest(struct attempt_context *attempt_context, int64_t retry_after_ms,
                              struct error *err);
MUST_CHECK bool delivery_done(struct attempt_context *attempt_context, struct error *err);

/* Logs a place's trouble unless it is the one logged last, and then its end. */
void delivery_complain(struct delivery *delivery, const char *place, const struct error *why);
void delivery_relieved(struct delivery *delivery, const char *place);
