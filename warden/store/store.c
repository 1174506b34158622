/* The pool of connections. txn.c has the transactions. */
#include "common/clock.h"
#include "warden/store/connection.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Where its chain ends is now in doubt, so the next connection starts a new one. */
void connection_close(struct connection *connection)
{
    watchdog_leave(&connection->pipeline.watched);
    PQfinish(connection->pipeline.pg);
    free(connection->pipeline.prepared);
    connection->pipeline = (struct pg_pipeline){0};
    connection->chain = (struct chain_end){0};
}

static void ignore_notice(void *unused, const char *text)
{
    (void)unused;
    (void)text;
}

/* The operator's string, as dbname, overrides what stands before it. */
static const char *const connect_keys[] = {
    "connect_timeout",      "tcp_user_timeout", "keepalives_idle", "fallback_application_name",
    "target_session_attrs", "dbname",           "client_encoding", NULL};
#define CONNECT_VALUES(store)                                                                \
    ((const char *const[]){"10", "30000", "15", "warden", (store)->wanted, (store)->address, \
                           "UTF8", NULL})

bool store_connect(const struct store *store, struct connection *connection, struct error *err)
{
    struct pg_pipeline *pipeline = &connection->pipeline;
    pipeline->pg = PQconnectdbParams(connect_keys, CONNECT_VALUES(store), 1);
    if (PQstatus(pipeline->pg) != CONNECTION_OK) {
        const char *why = PQerrorMessage(pipeline->pg);
        fail(err, ERR_RETRY, "cannot connect to Postgres: %.*s", (int)strcspn(why, "\n"), why);
    } else if (watchdog_join(store->watchdog, &pipeline->watched, PQsocket(pipeline->pg), err)) {
        PQsetNoticeProcessor(pipeline->pg, ignore_notice, NULL);
        return true;
    }
    connection_close(connection);
    return false;
}

/* libpq tells an absence from a refusal only by a ping. Postgres may come up between the two, so it
 * has to refuse twice. Where no server takes writes, a command may still want to read one. */
static bool connect_first(struct store *store, struct error *err)
{
    struct connection *first = &store->connections[0];
    for (int refusals = 0; refusals < 2; refusals++) {
        store->wanted = "read-write";
        if (store_connect(store, first, err))
            return true;
        store->wanted = "any";
        const PGPing ping = PQpingParams(connect_keys, CONNECT_VALUES(store), 1);
        if (ping == PQPING_NO_RESPONSE || ping == PQPING_REJECT)
            return false;
        if (store_connect(store, first, err))
            return !store_is_serving(store) ||
                   fail(err, ERR_RETRY, "cannot connect to Postgres: no server takes writes");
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
    return watchdog_new(store->timeout_ms + SECOND_MS, &store->watchdog, err);
}

static bool open_at(const struct config *config, const char *address, enum store_schema schema,
                    struct store **out, struct error *err)
{
    CLEANUP(store_freep) struct store *store = calloc(1, sizeof *store);
    if (!store)
        return fail(err, ERR_RETRY, "out of memory");
    pthread_mutex_init(&store->lock, NULL);
    pthread_mutex_init(&store->guard.lock, NULL);
    pthread_cond_init(&store->returned, NULL);
    store->address = strdup(address);
    if (!store->address)
        return fail(err, ERR_RETRY, "out of memory");
    if ((schema == STORE_SERVE && !limit_waits(store, config, err)) ||
        !send_queue_new(&store->send_queue, err) || !connect_first(store, err) ||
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
    for (size_t i = 0; i < STORE_MAX_CONNECTIONS; i++)
        connection_close(&store->connections[i]);
    watchdog_free(store->watchdog);
    send_queue_free(store->send_queue);
    free(store->address);
    free(store);
}

bool store_is_serving(const struct store *store)
{
    return store->watchdog;
}

struct send_queue *store_send_queue(const struct store *store)
{
    return store->send_queue;
}

/* The first that is free, so that a quiet warden keeps few connections and few chains. */
struct connection *store_borrow(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    struct connection *connection = NULL;
    for (;;) {
        for (size_t i = 0; i < STORE_MAX_CONNECTIONS && !connection; i++)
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

void store_give_back(struct txn *txn)
{
    pthread_mutex_lock(&txn->store->lock);
    TAKE(txn->connection)->in_use = false;
    pthread_cond_signal(&txn->store->returned);
    pthread_mutex_unlock(&txn->store->lock);
}

void store_copy_latest_ends(struct store *store, struct chain_end out[static STORE_MAX_CONNECTIONS])
{
    pthread_mutex_lock(&store->lock);
    for (size_t i = 0; i < STORE_MAX_CONNECTIONS; i++)
        out[i] = store->connections[i].latest;
    pthread_mutex_unlock(&store->lock);
}

void store_note_end(struct store *store, struct connection *connection)
{
    const struct chain_end *end = &connection->draft;
    pthread_mutex_lock(&store->lock);
    connection->latest = *end;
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
