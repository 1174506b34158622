#include "warden/store/outbox_batch.h"
#include "common/clock.h"
#include "warden/store/connection.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* How long a batch is left to the process that made it, and so the delay that a crash adds. */
#define GRACE_MS (5 * SECOND_MS)
/* Beyond these, as when Kafka is away, batches wait in the database alone. */
#define SEND_QUEUE_BYTES (16 * MIB)
enum { SEND_QUEUE_BATCHES = 4096 };
#define UNPACK_BYTES (256 * KIB) /* at a time: about what the relay then sends */

struct send_queue {
    int wake_fd;
    atomic_bool is_open;

    pthread_mutex_t lock;
    struct buf content; /* rows of two columns: a batch's id and its messages */
    size_t count;
    int64_t filled_since;
    bool outbox_grew;
};

bool send_queue_new(struct send_queue **out, struct error *err)
{
    CLEANUP(freep) struct send_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return fail(err, ERR_RETRY, "out of memory");
    *queue = (struct send_queue){.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .content = buf_with_limit(SEND_QUEUE_BYTES + BULK_BYTES + KIB)};
    if (queue->wake_fd < 0)
        return fail_errno(err, "eventfd");
    *out = TAKE(queue);
    return true;
}

void send_queue_free(struct send_queue *queue)
{
    if (!queue)
        return;
    closep(&queue->wake_fd);
    buf_release(&queue->content);
    free(queue);
}

int send_queue_open(struct send_queue *queue)
{
    queue->is_open = true;
    return queue->wake_fd;
}

static void add_row(struct buf *rows, const struct txn *txn)
{
    bulk_row(rows, 2);
    bulk_text(rows, txn->outbox_batch_id);
    bulk_text(rows, (struct str){txn->outbox_batch.ptr, txn->outbox_batch.len});
}

bool outbox_batch_flush(struct txn *txn, struct error *err)
{
    struct str messages = {0};
    if (!buf_finish(&txn->outbox_batch, &messages, err))
        return false;
    if (messages.len == 0 || !store_send_queue(txn->store)->is_open) {
        buf_add(&txn->outbox_messages, messages);
        buf_clear(&txn->outbox_batch);
        return true;
    }
    if (!arena_copy(&txn->arena, txn_random_hex(txn, 24), &txn->outbox_batch_id, err))
        return false;
    CLEANUP(buf_release) struct buf row = buf_with_limit(BULK_BYTES);
    add_row(&row, txn);
    return bulk_insert(txn, "parcels (id, letters)", &row, err);
}

void outbox_batch_hand_over(struct txn *txn)
{
    if (txn->outbox_batch.len == 0 && txn->outbox_messages.len == 0)
        return;
    struct send_queue *queue = store_send_queue(txn->store);
    pthread_mutex_lock(&queue->lock);
    queue->outbox_grew |= txn->outbox_messages.len > 0;
    if (txn->outbox_batch.len && queue->content.len < SEND_QUEUE_BYTES &&
        queue->count < SEND_QUEUE_BATCHES) {
        if (queue->count++ == 0)
            queue->filled_since = clock_monotonic_ms();
        add_row(&queue->content, txn);
    }
    pthread_mutex_unlock(&queue->lock);
    eventfd_write(queue->wake_fd, 1);
}

/* Adds to those that `out` has. */
static bool read_messages(struct arena *arena, struct str rows, struct outbox_messages *out,
                          struct error *err)
{
    while (rows.len) {
        struct str columns[4];
        if (bulk_take_row(&rows, columns, ARRAY_LEN(columns)) != ARRAY_LEN(columns))
            return fail(err, ERR_INTERNAL, "a parcel of messages is damaged");
        struct outbox_message *outbox_message = ARENA_PUSH(arena, out->items, out->count, err);
        if (!outbox_message)
            return false;
        *outbox_message = (struct outbox_message){
            .topic = columns[0], .key = columns[1], .payload = columns[2], .signature = columns[3]};
    }
    return true;
}

bool send_queue_take(struct send_queue *queue, struct arena *arena, struct outbox_batches *out,
                     struct error *err)
{
    eventfd_t count = 0;
    eventfd_read(queue->wake_fd, &count);
    pthread_mutex_lock(&queue->lock);
    CLEANUP(buf_release) struct buf content = queue->content;
    *out = (struct outbox_batches){.outbox_grew = queue->outbox_grew};
    queue->content = buf_with_limit(content.limit);
    queue->count = 0;
    queue->outbox_grew = false;
    pthread_mutex_unlock(&queue->lock);

    struct str rows = {0}, columns[2];
    if (!arena_copy_buf(arena, &content, &rows, err))
        return false;
    struct str *ids = NULL;
    while (bulk_take_row(&rows, columns, ARRAY_LEN(columns))) {
        struct str *id = ARENA_PUSH(arena, ids, out->ids.count, err);
        if (!id || !read_messages(arena, columns[1], &out->messages, err))
            return false;
        *id = columns[0];
    }
    out->ids.items = ids;
    return true;
}

bool outbox_batches_remove(struct txn *txn, struct str ids, struct error *err)
{
    return ids.len == 0 ||
           SQL_OFTEN(txn, NULL, err,
                     "DELETE FROM parcels WHERE id = ANY (string_to_array($1, ','))", ids);
}

/* What lies in our own send queue is about to be sent, however long it has lain. */
static int64_t overdue_after(struct send_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    const int64_t waited = queue->count ? clock_monotonic_ms() - queue->filled_since : 0;
    pthread_mutex_unlock(&queue->lock);
    return GRACE_MS + waited;
}

static bool unpack(struct txn *txn, struct str hex, struct error *err)
{
    size_t len = 0;
    char *bytes = (char *)PQunescapeBytea((const unsigned char *)hex.ptr, &len);
    struct outbox_messages messages = {0};
    if (!bytes)
        return fail(err, ERR_RETRY, "out of memory");
    if (!arena_own(&txn->arena, PQfreemem, bytes, err) ||
        !read_messages(&txn->arena, (struct str){bytes, len}, &messages, err))
        return false;
    for (size_t i = 0; i < messages.count; i++) {
        messages.items[i].in_order = true;
        outbox_add(txn, &messages.items[i]);
    }
    return true;
}

bool outbox_batches_unpack_overdue(struct txn *txn, struct error *err)
{
    struct rows rows = {0};
    if (!SQL_OFTEN(
            txn, &rows, err,
            "WITH overdue AS (SELECT id, made_at, octet_length(letters) AS size FROM parcels"
            "  WHERE made_at < from_ms($1) ORDER BY made_at LIMIT 500 FOR UPDATE SKIP LOCKED),"
            " sized AS (SELECT id, sum(size) OVER (ORDER BY made_at, id) - size AS before"
            "  FROM overdue)"
            " DELETE FROM parcels WHERE id IN (SELECT id FROM sized WHERE before < $2)"
            " RETURNING letters",
            SQL_INT(txn->now - overdue_after(store_send_queue(txn->store))), SQL_INT(UNPACK_BYTES)))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        if (!unpack(txn, sql_text(&rows, i, 0), err))
            return false;
    return true;
}
