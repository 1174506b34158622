#include "warden/store/outbox.h"
#include "warden/store/connection.h"

enum { BATCH_MESSAGES = 1000 };
#define BATCH_BYTES (8 * MIB)

void outbox_add(struct txn *txn, const struct outbox_message *message)
{
    struct buf *rows = message->in_order ? &txn->outbox_messages : &txn->outbox_batch;
    bulk_row(rows, 4);
    bulk_text(rows, message->topic);
    bulk_text(rows, message->key);
    bulk_text(rows, message->payload);
    bulk_text(rows, message->signature);
}

bool outbox_flush(struct txn *txn, struct error *err)
{
    return bulk_insert(txn, "outbox (topic, key, payload, signature)", &txn->outbox_messages, err);
}

bool outbox_lock_ready(struct txn *txn, struct outbox_messages *out, struct error *err)
{
    /* The table is mostly empty when it is analysed, so the planner would not use its indexes. */
    struct rows rows = {0};
    if (!sql_keep_to_indexes(txn, err) ||
        !SQL_OFTEN(
            txn, &rows, err,
            "WITH ready AS ("
            "  SELECT * FROM outbox o WHERE not_before <= now() AND id = ("
            "    SELECT id FROM outbox e WHERE (e.topic, e.key) = (o.topic, o.key)"
            "    ORDER BY e.topic, e.key, e.id LIMIT 1)"
            "  ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED),"
            " sized AS (SELECT *, sum(octet_length(payload)) OVER (ORDER BY id) FROM ready)"
            " SELECT id, topic, key, payload, signature FROM sized WHERE sum <= $2 ORDER BY id",
            SQL_INT(BATCH_MESSAGES), SQL_INT(BATCH_BYTES)))
        return false;
    *out = (struct outbox_messages){ARENA_NEW(&txn->arena, struct outbox_message, rows.count, err),
                                    rows.count};
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct outbox_message){sql_text(&rows, i, 0), sql_text(&rows, i, 1),
                                                sql_text(&rows, i, 2), sql_text(&rows, i, 3),
                                                sql_text(&rows, i, 4), true};
    return out->items;
}

#define ONE_OF_THE_IDS " WHERE id = ANY (string_to_array($1, ',')::bigint[])"

static bool run_on(struct txn *txn, const char *statement, struct str_list ids, struct error *err)
{
    struct str joined = {0};
    return ids.count == 0 ||
           (sql_join(txn, ids, &joined, err) && SQL_OFTEN(txn, NULL, err, statement, joined));
}

bool outbox_remove(struct txn *txn, struct str_list ids, struct error *err)
{
    return run_on(txn, "DELETE FROM outbox" ONE_OF_THE_IDS, ids, err);
}

bool outbox_postpone(struct txn *txn, struct str_list ids, struct error *err)
{
    return run_on(txn, "UPDATE outbox SET not_before = clock_timestamp() + '3s'" ONE_OF_THE_IDS,
                  ids, err);
}
