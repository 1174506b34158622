/* queue - the requests that wait for people, in the order in which one account should take them:
 * first its own, and within each standing the one whose time ends first.
 *
 * Memory:  a queue lives in the transaction's arena.
 */
#pragma once
#include "warden/request/quorum.h"
#include "warden/store/request_list.h"

enum standing {
    STANDING_MINE,     /* it lacks an approval that the account can give */
    STANDING_APPROVED, /* the account has approved it, and it needs others */
    STANDING_OTHERS,
};

struct queue_place {
    enum standing standing;
    int64_t due_at, seq;
};

struct queue {
    struct queue_entry {
        struct queue_place place;
        const struct waiting_request *request;
        const struct quorum *quorum;
    } * items;
    size_t count;
};

MUST_CHECK bool queue_load(struct txn *txn, const struct account *account, struct queue *out,
                           struct error *err);
int queue_compare(struct queue_place a, struct queue_place b);
