#include "warden/store/parcel.h"
#include "common/clock.h"
#include "warden/store/connection.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* How long a parcel is left to the process that made it, and so what a crash adds to its way. */
#define GRACE_MS (5 * SECOND_MS)
/* Beyond these, as when Kafka is away, parcels wait in the database alone. */
#define TRAY_BYTES (16 * MIB)
enum { TRAY_PARCELS = 4096 };
#define UNPACK_BYTES (256 * KIB) /* at a time: about what the relay then sends */

struct tray {
    int bell;
    atomic_bool is_open;

    pthread_mutex_t lock;
    struct buf content; /* rows of two columns: a parcel's id and its letters */
    size_t count;
    int64_t filled_since;
    bool outbox_grew;
};

bool tray_new(struct tray **out, struct error *err)
{
    CLEANUP(freep) struct tray *tray = malloc(sizeof *tray);
    if (!tray)
        return fail(err, ERR_RETRY, "out of memory");
    *tray = (struct tray){.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .content = buf_with_limit(TRAY_BYTES + BULK_BYTES + KIB)};
    if (tray->bell < 0)
        return fail_errno(err, "eventfd");
    *out = TAKE(tray);
    return true;
}

void tray_free(struct tray *tray)
{
    if (!tray)
        return;
    closep(&tray->bell);
    buf_release(&tray->content);
    free(tray);
}

int tray_open(struct tray *tray)
{
    tray->is_open = true;
    return tray->bell;
}

static void add_row(struct buf *rows, const struct txn *txn)
{
    bulk_row(rows, 2);
    bulk_text(rows, txn->parcel_id);
    bulk_text(rows, (struct str){txn->parcel.ptr, txn->parcel.len});
}

bool parcel_flush(struct txn *txn, struct error *err)
{
    struct str letters = {0};
    if (!buf_finish(&txn->parcel, &letters, err))
        return false;
    if (letters.len == 0 || !store_tray(txn->store)->is_open) {
        buf_add(&txn->letters, letters);
        buf_clear(&txn->parcel);
        return true;
    }
    if (!arena_copy(&txn->arena, txn_random_hex(txn, 24), &txn->parcel_id, err))
        return false;
    CLEANUP(buf_release) struct buf row = buf_with_limit(BULK_BYTES);
    add_row(&row, txn);
    return bulk_insert(txn, "parcels (id, letters)", &row, err);
}

void parcel_hand_over(struct txn *txn)
{
    if (txn->parcel.len == 0 && txn->letters.len == 0)
        return;
    struct tray *tray = store_tray(txn->store);
    pthread_mutex_lock(&tray->lock);
    tray->outbox_grew |= txn->letters.len > 0;
    if (txn->parcel.len && tray->content.len < TRAY_BYTES && tray->count < TRAY_PARCELS) {
        if (tray->count++ == 0)
            tray->filled_since = clock_steady();
        add_row(&tray->content, txn);
    }
    pthread_mutex_unlock(&tray->lock);
    eventfd_write(tray->bell, 1);
}

/* Adds to those that `out` has. */
static bool read_letters(struct arena *arena, struct str rows, struct letters *out,
                         struct error *err)
{
    while (rows.len) {
        struct str columns[4];
        if (bulk_take_row(&rows, columns, ARRAY_LEN(columns)) != ARRAY_LEN(columns))
            return fail(err, ERR_INTERNAL, "a parcel of messages is damaged");
        struct letter *letter = ARENA_PUSH(arena, out->items, out->count, err);
        if (!letter)
            return false;
        *letter = (struct letter){
            .topic = columns[0], .key = columns[1], .payload = columns[2], .signature = columns[3]};
    }
    return true;
}

bool tray_take(struct tray *tray, struct arena *arena, struct parcels *out, struct error *err)
{
    eventfd_t rings = 0;
    eventfd_read(tray->bell, &rings);
    pthread_mutex_lock(&tray->lock);
    CLEANUP(buf_release) struct buf content = tray->content;
    *out = (struct parcels){.outbox_grew = tray->outbox_grew};
    tray->content = buf_with_limit(content.limit);
    tray->count = 0;
    tray->outbox_grew = false;
    pthread_mutex_unlock(&tray->lock);

    struct str rows = {0}, columns[2];
    if (!arena_copy_buf(arena, &content, &rows, err))
        return false;
    struct str *ids = NULL;
    while (bulk_take_row(&rows, columns, ARRAY_LEN(columns))) {
        struct str *id = ARENA_PUSH(arena, ids, out->ids.count, err);
        if (!id || !read_letters(arena, columns[1], &out->letters, err))
            return false;
        *id = columns[0];
    }
    out->ids.items = ids;
    return true;
}

bool parcels_remove(struct txn *txn, struct str ids, struct error *err)
{
    return ids.len == 0 ||
           SQL_OFTEN(txn, NULL, err,
                     "DELETE FROM parcels WHERE id = ANY (string_to_array($1, ','))", ids);
}

/* What lies in our own tray is about to be sent, however long it has lain. */
static int64_t overdue_after(struct tray *tray)
{
    pthread_mutex_lock(&tray->lock);
    const int64_t lain = tray->count ? clock_steady() - tray->filled_since : 0;
    pthread_mutex_unlock(&tray->lock);
    return GRACE_MS + lain;
}

static bool unpack(struct txn *txn, struct str hex, struct error *err)
{
    size_t len = 0;
    char *bytes = (char *)PQunescapeBytea((const unsigned char *)hex.ptr, &len);
    struct letters letters = {0};
    if (!bytes)
        return fail(err, ERR_RETRY, "out of memory");
    if (!arena_own(&txn->arena, PQfreemem, bytes, err) ||
        !read_letters(&txn->arena, (struct str){bytes, len}, &letters, err))
        return false;
    for (size_t i = 0; i < letters.count; i++) {
        letters.items[i].in_order = true;
        outbox_add(txn, &letters.items[i]);
    }
    return true;
}

bool parcels_unpack_overdue(struct txn *txn, struct error *err)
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
            SQL_INT(txn->now - overdue_after(store_tray(txn->store))), SQL_INT(UNPACK_BYTES)))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        if (!unpack(txn, sql_text(&rows, i, 0), err))
            return false;
    return true;
}
