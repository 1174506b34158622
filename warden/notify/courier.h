/* courier - take a sink's notices in turn and have them delivered, until the program stops.
 *
 * A notice leaves when the far end has taken it, so a crash can repeat one and loses none. An
 * orderly stop waits for the answer to a call that has gone out, and repeats nothing.
 */
#pragma once
#include "warden/service/service.h"
#include "warden/store/notices.h"

#define COURIER_TIMEOUT_MS 10000

struct courier;

struct turn {
    const struct service *service;
    struct courier *courier;
    struct txn *txn;
    const struct notice *notice;
    int64_t failures;
};

struct sink {
    const char *name;
    /* Has to end the notice or put it off. False only if the database failed. */
    bool (*deliver)(struct turn *turn, struct error *err);
    bool (*tidy)(struct txn *txn, struct error *err); /* once a minute; may be NULL */
};

/* Before anything can happen that the sink should hear of. */
MUST_CHECK bool courier_enrol(const struct service *service, const char *sink, struct error *err);
/* A warden that lacks the sink's settings sends nothing, and ends the sink if nobody else does. */
MUST_CHECK bool courier_run(const struct service *service, const struct sink *sink, bool set_up,
                            struct error *err);

/* From a second to a minute. */
int64_t courier_backoff_ms(int64_t failures);
/* The far end is away or busy: all wardens leave it alone for a while, and at least that long. */
MUST_CHECK bool courier_rest(struct turn *turn, int64_t retry_after_ms, struct error *err);
MUST_CHECK bool courier_done(struct turn *turn, struct error *err);

/* Logs a place's trouble unless it is the one logged last, and then its end. */
void courier_complain(struct courier *courier, const char *place, const struct error *why);
void courier_relieved(struct courier *courier, const char *place);
