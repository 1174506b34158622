/* The transactions of store.h. */
#include "common/clock.h"
#include "warden/store/connection.h"
#include "warden/store/counters.h"
#include "warden/store/rule_state.h"

#include <sodium.h>
#include <string.h>

#define TXN_ARENA_BYTES (512 * MIB)

/* A prepared statement keeps its plan, and one that suits an empty table is ruinous for a full one.
 * Postgres would notice only at its next ANALYZE. */
#define PLAN_LIFE_MS SECOND_MS

/* The time, the database's id, and whether it takes no writes. */
#define SELECT_NOW                                                 \
    "SELECT (date_part('epoch', now()) * 1000000)::bigint / 1000," \
    " concat(extract(epoch FROM pg_postmaster_start_time()), ' '," \
    "  pg_relation_filepath(to_regclass('audit_chains'))),"        \
    " current_setting('transaction_read_only') = 'on'"

/* The two statements that begin a transaction. */
struct opening {
    const char *begin, *select_now;
};
static const struct opening to_write = {
    "BEGIN ISOLATION LEVEL READ COMMITTED",
    /* The time-out frees the locks of a warden that hangs. */
    SELECT_NOW ", set_config('idle_in_transaction_session_timeout', '60s', true)"};
static const struct opening to_read = {"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
                                       SELECT_NOW};

/* Drawn many at a time, since a system call for each would cost more than an event's hashes. */
struct str txn_random_hex(struct txn *txn, size_t digits)
{
    struct random_digits *random = &txn->connection->random;
    if (random->left < digits) {
        unsigned char bytes[sizeof random->hex / 2];
        randombytes_buf(bytes, sizeof bytes);
        sodium_bin2hex(random->hex, sizeof random->hex, bytes, sizeof bytes);
        random->left = 2 * sizeof bytes;
    }
    random->left -= digits;
    return (struct str){random->hex + random->left, digits};
}

/* Once for a connection, and outside a transaction, whose rollback would undo it. Postgres compiles
 * a query by its estimated cost, which grows with the table even if the query reads one row. */
static bool set_up_session(struct txn *txn, struct error *err)
{
    const int64_t timeout = txn->store->timeout_ms;
    return SQL(txn, NULL, err, "SET jit = off") &&
           (!timeout || SQL(txn, NULL, err, "SELECT set_config('statement_timeout', $1, false)",
                            SQL_INT(timeout)));
}

static bool open_txn(struct txn *txn, const struct opening *opening, struct error *err)
{
    struct connection *connection = txn->connection;
    struct rows rows = {0};
    connection->pipeline.no_timeout = false;
    if (connection->pipeline.prepared_count == 0 && !set_up_session(txn, err))
        return false;
    if (!SQL_OFTEN(txn, NULL, err, opening->begin))
        return false;
    if (clock_monotonic_ms() - connection->planned_at > PLAN_LIFE_MS) {
        connection->planned_at = clock_monotonic_ms();
        if (!SQL_OFTEN(txn, NULL, err, "DISCARD PLANS"))
            return false;
    }
    if (!SQL_OFTEN(txn, &rows, err, opening->select_now))
        return false;
    if (opening == &to_write && store_is_serving(txn->store) && sql_bool(&rows, 0, 2))
        return fail(err, ERR_RETRY, "Postgres takes no writes");
    snprintf(connection->database.text, sizeof connection->database.text, "%.*s",
             STR_ARG(sql_text(&rows, 0, 1)));
    connection->draft = connection->chain;
    counters_begin(txn);
    txn->now = sql_int(&rows, 0, 0);
    return true;
}

static void roll_back(struct txn *txn)
{
    PGconn *pg = txn->connection->pipeline.pg;
    struct error ignored = {0};
    PG_PIPELINE_WAITS(txn);
    if (!pg_pipeline_sync(txn, NULL, &ignored) && PQpipelineStatus(pg) != PQ_PIPELINE_OFF) {
        connection_close(txn->connection);
        return;
    }
    if (PQtransactionStatus(pg) != PQTRANS_IDLE)
        PQclear(PQexec(pg, "ROLLBACK"));
    if (PQtransactionStatus(pg) != PQTRANS_IDLE)
        connection_close(txn->connection);
}

/* Ends the transaction, and begins another on the same connection. */
static bool reopen(struct txn *txn, const struct opening *opening, struct error *err)
{
    roll_back(txn);
    return txn->connection->pipeline.pg ? open_txn(txn, opening, err) : pg_pipeline_lost(err);
}

/* Postgres can lose commits in a crash that its first process outlives, and then keeps its id. */
static bool connect_anew(struct txn *txn, const struct opening *opening, struct error *err)
{
    connection_close(txn->connection);
    if (!store_connect(txn->store, txn->connection, err))
        return false;
    if (!txn->store->guard.check)
        return open_txn(txn, opening, err);
    bool is_lost = false;
    if (!open_txn(txn, &to_write, err) || !restore_guard_find_loss(txn, &is_lost, err)) {
        connection_close(txn->connection);
        return fail(err, ERR_RETRY, "%s", err->text);
    }
    if (is_lost)
        restore_guard_doubt(txn->store);
    return reopen(txn, opening, err);
}

static bool begin(struct store *store, struct txn *txn, const struct opening *opening,
                  struct error *err)
{
    *txn = (struct txn){.arena = arena_with_limit(TXN_ARENA_BYTES),
                        .store = store,
                        .connection = store_borrow(store),
                        .events.arena = arena_with_limit(BULK_BYTES),
                        .outbox_messages = buf_with_limit(BULK_BYTES),
                        .outbox_batch = buf_with_limit(BULK_BYTES)};
    /* It may have died while it lay in the pool, or its server may have stopped taking writes. */
    if (!(txn->connection->pipeline.pg && open_txn(txn, opening, err)) &&
        !connect_anew(txn, opening, err))
        return false;
    while (!restore_guard_admits(txn))
        if (!reopen(txn, &to_write, err) || !restore_guard_examine(txn, err) ||
            !reopen(txn, opening, err))
            return false;
    return true;
}

bool txn_begin(struct store *store, struct txn *txn, struct error *err)
{
    return begin(store, txn, &to_write, err);
}

bool txn_begin_snapshot(struct store *store, struct txn *txn, struct error *err)
{
    return begin(store, txn, &to_read, err);
}

bool txn_probe(struct store *store, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(store, &txn, err) &&
           SQL(&txn, NULL, err,
               "UPDATE write_probe SET written_at = now() RETURNING must(has_table_privilege("
               "'requests', 'INSERT') AND has_table_privilege('audit_blocks', 'INSERT'),"
               " 'the role may not add requests')") &&
           txn_commit(&txn, err);
}

bool txn_sync(struct txn *txn, struct error *err)
{
    return pg_pipeline_sync(txn, NULL, err);
}

bool txn_commit(struct txn *txn, struct error *err)
{
    if (txn->unsettled_rows)
        return fail(err, ERR_INTERNAL, "a request was left undecided or unsaved");
    if (!rule_state_flush(txn, err) || !audit_flush(txn, err) || !outbox_batch_flush(txn, err) ||
        !outbox_flush(txn, err))
        return false;
    struct connection *connection = txn->connection;
    struct rows rows = {0};
    if (!SQL_OFTEN(txn, &rows, err, "COMMIT")) {
        /* Unless a statement that went with it has failed, nobody knows whether it happened. */
        if (PQtransactionStatus(connection->pipeline.pg) != PQTRANS_INERROR)
            connection_close(connection);
        return false;
    }
    /* After a failed statement COMMIT succeeds too, but says ROLLBACK. */
    if (strcmp(PQcmdStatus(rows.result), "COMMIT") != 0)
        return fail(err, ERR_RETRY, "Postgres rolled the transaction back");

    if (connection->draft.length != connection->chain.length)
        store_note_end(txn->store, connection);
    connection->chain = connection->draft;
    outbox_batch_hand_over(txn);
    counters_commit(txn);
    store_give_back(txn);
    return true;
}

void txn_end(struct txn *txn)
{
    if (txn->connection) {
        if (txn->connection->pipeline.pg)
            roll_back(txn);
        store_give_back(txn);
    }
    arena_release(&txn->events.arena);
    buf_release(&txn->outbox_messages);
    buf_release(&txn->outbox_batch);
    arena_release(&txn->arena);
    *txn = (struct txn){0};
}
