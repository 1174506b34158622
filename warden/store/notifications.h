/* notifications - the outbox for Slack, webhooks and e-mail. A notification commits with its cause,
 * and is sent later. The tables are `notices`, `notice_sinks` and `notice_pauses`.
 *
 * A *sink* is where notifications go. It exists from the moment a warden with its settings enrols
 * it, so a command without those settings still queues for it, and nothing is queued where there is
 * none. One transaction at a time, of all wardens, has a sink's turn. The calls after
 * notifications_take_turn() are for that one.
 */
#pragma once
#include "warden/store/requests.h"

#define SINK_SLACK "slack"
#define SINK_ALERTS "webhook"
#define SINK_REQUESTS "request_webhook"
#define SINK_EMAIL "email"

#define NOTIFICATION_ASK "ask"         /* key: a prompt that has opened */
#define NOTIFICATION_CHANGE "change"   /* key: a prompt whose message is out of date */
#define NOTIFICATION_DECIDED "decided" /* key: a prompt that has closed */
#define NOTIFICATION_ALERT "alert"     /* key: the alert's id */

struct notification {
    struct str id; /* given by the outbox */
    struct str sink, kind, key;
    struct str audience; /* of a prompt: the group, or empty for every approver */
    struct str lane;     /* notifications that wait together, and may be folded into one message */
    struct str payload;  /* of an alert */
};

/* Here `sink` may name several, with spaces between. Each that exists gets a copy. */
MUST_CHECK bool notifications_add(struct txn *txn, const struct notification *notification,
                                  struct error *err);

/* A warden that serves the sink repeats this every minute or so. */
MUST_CHECK bool notifications_enrol(struct txn *txn, struct str sink, bool *is_new,
                                    struct error *err);
/* For a new sink: the requests that wait, oldest first, with `prompt`, `agent` and `needs`. */
MUST_CHECK bool notifications_waiting(struct txn *txn, struct request_rows *out, struct error *err);
/* Ends a sink that nobody has enrolled for a day, and counts the notifications that go with it. */
MUST_CHECK bool notifications_retire(struct txn *txn, struct str sink, size_t *dropped,
                                     struct error *err);

/* *out is NULL if another has the turn, the sink rests, or no notification is due. `failures` is
 * the number of rests in a row. This writes nothing, so a slow call that follows holds nobody up.
 */
MUST_CHECK bool notifications_take_turn(struct txn *txn, struct str sink, struct notification **out,
                                        int64_t *failures, struct error *err);
/* Nobody sends for this long. The notification goes behind the others, in case it was to blame. */
MUST_CHECK bool notifications_rest(struct txn *txn, const struct notification *notification,
                                   int64_t ms, struct error *err);
/* Removes them, and ends the run of failures. */
MUST_CHECK bool notifications_done(struct txn *txn, struct str sink, struct str_list ids,
                                   struct error *err);

/* A *quota* is a rate limit at the far end, by a name that the sink chooses. All notifications of
 * one kind and audience have to fall under the same one. They keep their order while they wait for
 * it.
 */

/* Nothing may be sent under the notification's quota for this long. */
MUST_CHECK bool notifications_spend_quota(struct txn *txn, const struct notification *notification,
                                          struct str quota, int64_t ms, struct error *err);
/* If the quota is spent, the notification and its like get no turn until that is over. */
MUST_CHECK bool notifications_await_quota(struct txn *txn, const struct notification *notification,
                                          struct str quota, bool *waits, struct error *err);

struct lane {
    struct str_list ids, keys; /* oldest first; of a very long lane, only its start */
    int64_t held_until;        /* by notifications_hold(); 0 if that is over */
    int64_t refusals;
};
MUST_CHECK bool notifications_lane(struct txn *txn, const struct notification *notification,
                                   struct lane *out, struct error *err);
/* Puts off the notification's lane, and sets its count of refusals. */
MUST_CHECK bool notifications_hold(struct txn *txn, const struct notification *notification,
                                   int64_t until, int64_t refusals, struct error *err);
MUST_CHECK bool notifications_payload(struct txn *txn, struct str id, struct str *out,
                                      struct error *err);
/* Of a lane of asks: removes those whose prompt no longer waits. */
MUST_CHECK bool notifications_drop_answered(struct txn *txn,
                                            const struct notification *notification, bool *any,
                                            struct error *err);
