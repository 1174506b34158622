/* outbox - messages that are owed to Kafka. They commit with their cause, and are sent later. */
#pragma once
#include "warden/store/store.h"

struct outbox_message {
    struct str id;    /* given by the outbox */
    struct str topic; /* without the prefix: "results.NAME" */
    struct str key, payload;
    struct str signature; /* for the header, or empty */
    /* It must keep its place among those with its topic and key, and so gets a row of its own.
     * The others are stored together: see outbox_batch.h. */
    bool in_order;
};

struct outbox_messages {
    struct outbox_message *items;
    size_t count;
};

void outbox_add(struct txn *txn, const struct outbox_message *message);

/* Locks the oldest that no other warden holds. Of those with one topic and key it takes only the
 * first, so that a final result never overtakes `pending`. */
MUST_CHECK bool outbox_lock_ready(struct txn *txn, struct outbox_messages *out, struct error *err);
MUST_CHECK bool outbox_remove(struct txn *txn, struct str_list ids, struct error *err);
/* Keeps them out of the way of the others for a few seconds. */
MUST_CHECK bool outbox_postpone(struct txn *txn, struct str_list ids, struct error *err);
