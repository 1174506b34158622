/* delivery - take a sink's notifications in turn and have them delivered, until the program stops.
 *
 * A notification leaves when the far end has taken it, so a crash can repeat one and loses none. An
 * orderly stop waits for the answer to a call that has gone out, and repeats nothing.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/notifications.h"

#define DELIVERY_TIMEOUT_MS 10000

struct delivery;

struct delivery_attempt {
    const struct service *service;
    const struct sink *sink;
    struct delivery *delivery;
    struct txn *txn;
    const struct notification *notification;
    int64_t failures;
};

struct sink {
    const char *name;
    /* Has to end the notification or put it off. False only if the database failed. */
    bool (*deliver)(struct delivery_attempt *attempt, struct error *err);
    const void *settings; /* NULL if this warden has none */
};

/* Before anything can happen that the sink should hear of. */
MUST_CHECK bool delivery_enrol(const struct service *service, const char *sink, struct error *err);
/* A warden that lacks the sink's settings sends nothing, and ends the sink if nobody else does. */
MUST_CHECK bool delivery_run(const struct service *service, const struct sink *sink,
                             struct error *err);

/* From a second to a minute. */
int64_t delivery_backoff_ms(int64_t failures);
/* The far end is away or busy: all wardens leave it alone for a while, and at least that long. */
MUST_CHECK bool delivery_pause_sink(struct delivery_attempt *attempt, int64_t retry_after_ms,
                                    struct error *err);
MUST_CHECK bool delivery_done(struct delivery_attempt *attempt, struct error *err);

/* Logs a place's trouble unless it is the one logged last, and then its end. */
void delivery_log_failure(struct delivery *delivery, const char *place, const struct error *why);
void delivery_log_recovery(struct delivery *delivery, const char *place);
