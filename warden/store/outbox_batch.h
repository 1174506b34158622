/* outbox_batch - a faster path through the outbox, for messages that need keep no order.
 *
 * A transaction stores them all as one row of the table `parcels`, and after its commit puts a copy
 * into this process's send queue. The relay sends from there, and removes the row later. A row that
 * stays, because its process died or its send queue was full, is unpacked into the outbox by any
 * warden.
 *
 * Threads: any may commit; one empties the send queue.
 */
#pragma once
#include "warden/store/outbox.h"

struct outbox_batches {
    struct str_list ids;
    struct outbox_messages messages; /* of them all */
    bool outbox_grew;                /* this process has committed messages of the other kind */
};

/* Until this is called, every message goes to the outbox. The descriptor becomes readable
 * when there is something to take. */
int send_queue_open(struct send_queue *queue);
/* Empties it into the arena. After a failure the messages are still in the database. */
MUST_CHECK bool send_queue_take(struct send_queue *queue, struct arena *arena,
                                struct outbox_batches *out, struct error *err);

/* `ids` are joined by commas. */
MUST_CHECK bool outbox_batches_remove(struct txn *txn, struct str ids, struct error *err);
MUST_CHECK bool outbox_batches_unpack_overdue(struct txn *txn, struct error *err);
