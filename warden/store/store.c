#include "common/clock.h"
#include "warden/store/connection.h"
#include "warden/store/tally.h"

#include <pthread.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CONNECTIONS = 12 };
#define TXN_ARENA_BYTES (512 * MIB)

/* A prepared statement keeps its plan, and one that suits an empty table is ruinous for a full one.
 * Postgres would notice only at its next ANALYZE. */
#define PLAN_LIFE_MS SECOND_MS

#define SELECT_NOW "SELECT floor(extract(epoch FROM now()) * 1000)::bigint"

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

struct store {
    char *address;
    struct tray *tray;
    struct vigil *vigil; /* NULL: statements may take any time */
    int64_t timeout_ms;
    pthread_mutex_t lock;
    pthread_cond_t returned;
    struct connection connections[MAX_CONNECTIONS];
    struct chain_end ends[STORE_MAX_ENDS];
    size_t end_count;
};

/* Where its chain ends is now in doubt, so the next connection starts a new one. */
static void disconnect(struct connection *connection)
{
    vigil_leave(&connection->wire.post);
    PQfinish(connection->wire.pg);
    connection->wire = (struct wire){0};
    connection->chain = (struct chain_end){0};
}

static void ignore_notice(void *unused, const char *text)
{
    (void)unused;
    (void)text;
}

/* The operator's string, as dbname, overrides what stands before it. */
static const char *const dial_keys[] = {"connect_timeout",
                                        "tcp_user_timeout",
                                        "keepalives_idle",
                                        "fallback_application_name",
                                        "dbname",
                                        "client_encoding",
                                        NULL};
#define DIAL_VALUES(store) \
    ((const char *const[]){"10", "30000", "15", "warden", (store)->address, "UTF8", NULL})

static bool dial(const struct store *store, struct connection *connection, struct error *err)
{
    struct wire *wire = &connection->wire;
    wire->pg = PQconnectdbParams(dial_keys, DIAL_VALUES(store), 1);
    if (PQstatus(wire->pg) != CONNECTION_OK) {
        const char *why = PQerrorMessage(wire->pg);
        fail(err, ERR_RETRY, "cannot connect to Postgres: %.*s", (int)strcspn(why, "\n"), why);
    } else if (vigil_join(store->vigil, &wire->post, PQsocket(wire->pg), err)) {
        PQsetNoticeProcessor(wire->pg, ignore_notice, NULL);
        return true;
    }
    disconnect(connection);
    return false;
}

/* libpq tells an absence from a refusal only by a ping. Postgres may come up between the two, so it
 * has to refuse twice. */
static bool dial_first(struct store *store, struct error *err)
{
    for (int refusals = 0; refusals < 2; refusals++) {
        if (dial(store, &store->connections[0], err))
            return true;
        const PGPing ping = PQpingParams(dial_keys, DIAL_VALUES(store), 1);
        if (ping == PQPING_NO_RESPONSE || ping == PQPING_REJECT)
            return false;
    }
    err->kind = ERR_INVALID;
    return false;
}

/* Postgres gets a moment to end the statement itself, which keeps the connection. */
static bool limit_waits(struct store *store, const struct config *config, struct error *err)
{
    store->timeout_ms = config_number(config, "postgres_timeout");
    if (store->timeout_ms < SECOND_MS || store->timeout_ms > 60 * MINUTE_MS)
        return fail(err, ERR_INVALID, "postgres_timeout must be from 1s to 1h");
    return vigil_new(store->timeout_ms + SECOND_MS, &store->vigil, err);
}

static bool open_at(const struct config *config, const char *address, enum store_schema schema,
                    struct store **out, struct error *err)
{
    CLEANUP(store_freep) struct store *store = calloc(1, sizeof *store);
    if (!store)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->returned, NULL);
    store->address = strdup(address);
    if (!store->address)
        return fail(err, ERR_RETRY, "out of memory");
    if ((schema == STORE_SERVE && !limit_waits(store, config, err)) ||
        !tray_new(&store->tray, err) || !dial_first(store, err) ||
        !schema_prepare(store, schema, err))
        return false;
    *out = TAKE(store);
    return true;
}

bool store_open(const struct config *config, enum store_schema schema, struct store **out,
                struct error *err)
{
    const char *address = NULL;
    return config_require(config, "postgres", &address, err) &&
           open_at(config, address, schema, out, err);
}

bool store_open_as_owner(const struct config *config, enum store_schema schema, struct store **out,
                         struct error *err)
{
    const char *owner = config_text(config, "postgres_owner");
    return owner ? open_at(config, owner, schema, out, err) : store_open(config, schema, out, err);
}

void store_free(struct store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        disconnect(&store->connections[i]);
    vigil_free(store->vigil);
    tray_free(store->tray);
    free(store->address);
    free(store);
}

struct tray *store_tray(const struct store *store)
{
    return store->tray;
}

/* The first that is free, so that a quiet warden keeps few connections and few chains. */
static struct connection *borrow(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct connection *connection = NULL;
    for (;;) {
        for (size_t i = 0; i < MAX_CONNECTIONS && !connection; i++)
            if (!store->connections[i].in_use)
                connection = &store->connections[i];
        if (connection)
            break;
        pthread_cond_wait(&store->returned, &store->lock);
    }
    connection->in_use = true;
    pthread_mutex_unlock(&store->lock);
    return connection;
}

static void give_back(struct txn *txn)
{
    pthread_mutex_lock(&txn->store->lock);
    TAKE(txn->connection)->in_use = false;
    pthread_cond_signal(&txn->store->returned);
    pthread_mutex_unlock(&txn->store->lock);
}

static void note_end(struct store *store, const struct chain_end *end)
{
    pthread_mutex_lock(&store->lock);
    size_t i = 0;
    while (i < store->end_count && strcmp(store->ends[i].id, end->id) != 0)
        i++;
    if (i < STORE_MAX_ENDS) {
        store->ends[i] = *end;
        store->end_count += i == store->end_count;
    }
    pthread_mutex_unlock(&store->lock);
}

size_t store_take_ends(struct store *store, struct chain_end out[static STORE_MAX_ENDS])
{
    pthread_mutex_lock(&store->lock);
    const size_t count = store->end_count;
    memcpy(out, store->ends, count * sizeof *out);
    store->end_count = 0;
    pthread_mutex_unlock(&store->lock);
    return count;
}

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

static bool open_txn(struct txn *txn, const struct opening *opening, struct error *err)
{
    struct connection *connection = txn->connection;
    struct rows rows = {0};
    connection->wire.patient = false;
    /* Once for a connection, and outside a transaction, whose rollback would undo it. */
    if (txn->store->vigil && connection->wire.prepared_count == 0 &&
        !SQL(txn, NULL, err, "SELECT set_config('statement_timeout', $1, false)",
             SQL_INT(txn->store->timeout_ms)))
        return false;
    if (!SQL_OFTEN(txn, NULL, err, opening->begin))
        return false;
    if (clock_steady() - connection->planned_at > PLAN_LIFE_MS) {
        connection->planned_at = clock_steady();
        if (!SQL_OFTEN(txn, NULL, err, "DISCARD PLANS"))
            return false;
    }
    if (!SQL_OFTEN(txn, &rows, err, opening->select_now))
        return false;
    connection->draft = connection->chain;
    tally_begin(txn);
    txn->now = sql_int(&rows, 0, 0);
    return true;
}

static bool begin(struct store *store, struct txn *txn, const struct opening *opening,
                  struct error *err)
{
    *txn = (struct txn){.arena = arena_with_limit(TXN_ARENA_BYTES),
                        .store = store,
                        .connection = borrow(store),
                        .events.arena = arena_with_limit(BULK_BYTES),
                        .letters = buf_with_limit(BULK_BYTES),
                        .parcel = buf_with_limit(BULK_BYTES)};
    if (txn->connection->wire.pg && open_txn(txn, opening, err))
        return true;
    disconnect(txn->connection); /* it may have died while it lay in the pool */
    return dial(store, txn->connection, err) && open_txn(txn, opening, err);
}

bool txn_begin(struct store *store, struct txn *txn, struct error *err)
{
    return begin(store, txn, &to_write, err);
}

bool txn_begin_snapshot(struct store *store, struct txn *txn, struct error *err)
{
    return begin(store, txn, &to_read, err);
}

bool txn_commit(struct txn *txn, struct error *err)
{
    if (!audit_flush(txn, err) || !parcel_flush(txn, err) || !outbox_flush(txn, err))
        return false;
    struct connection *connection = txn->connection;
    struct rows rows = {0};
    if (!SQL_OFTEN(txn, &rows, err, "COMMIT")) {
        /* Unless a statement that went with it has failed, nobody knows whether it happened. */
        if (PQtransactionStatus(connection->wire.pg) != PQTRANS_INERROR)
            disconnect(connection);
        return false;
    }
    /* After a failed statement COMMIT succeeds too, but says ROLLBACK. */
    if (strcmp(PQcmdStatus(rows.result), "COMMIT") != 0)
        return fail(err, ERR_RETRY, "Postgres rolled the transaction back");

    if (connection->draft.length != connection->chain.length)
        note_end(txn->store, &connection->draft);
    connection->chain = connection->draft;
    parcel_hand_over(txn);
    tally_commit(txn);
    give_back(txn);
    return true;
}

static void roll_back(struct txn *txn)
{
    PGconn *pg = txn->connection->wire.pg;
    struct error ignored = {0};
    WIRE_WAITS(txn);
    if (!wire_settle(txn, NULL, &ignored) && PQpipelineStatus(pg) != PQ_PIPELINE_OFF) {
        disconnect(txn->connection);
        return;
    }
    if (PQtransactionStatus(pg) != PQTRANS_IDLE)
        PQclear(PQexec(pg, "ROLLBACK"));
    if (PQtransactionStatus(pg) != PQTRANS_IDLE)
        disconnect(txn->connection);
}

void txn_end(struct txn *txn)
{
    if (txn->connection) {
        if (txn->connection->wire.pg)
            roll_back(txn);
        give_back(txn);
    }
    arena_release(&txn->events.arena);
    buf_release(&txn->letters);
    buf_release(&txn->parcel);
    arena_release(&txn->arena);
    *txn = (struct txn){0};
}
