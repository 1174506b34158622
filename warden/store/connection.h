/* connection - the pool, its connections and the steps of a commit. For warden/store/ alone. */
#pragma once
#include "common/metrics.h"
#include "warden/store/pg_pipeline.h"
#include "warden/store/restore_guard.h"

#include <pthread.h>

enum { STORE_MAX_CONNECTIONS = 12 };

/* Tells one run of one server, and one set of tables in it, from all others. */
struct database_id {
    char text[160];
};

struct restore_guard {
    restore_guard_check *check;
    pthread_mutex_t lock;
    struct database_id passed;
};

enum { COUNTERS_VERDICTS = 4, COUNTERS_STATUSES = 9 };

/* What the open transaction has counted: see counters.h. */
struct txn_counters {
    int64_t began_at; /* on the monotonic clock */
    int64_t verdicts[COUNTERS_VERDICTS], results[COUNTERS_STATUSES];
    struct histogram waits[2];   /* by whether people were asked */
    struct request_row *answers; /* in the transaction's arena, if each is to be logged */
    size_t answer_count;
};

struct random_digits {
    char hex[2048 + 1];
    size_t left;
};

struct connection {
    struct pg_pipeline pipeline;   /* not connected until it is first needed */
    struct chain_end chain, draft; /* as committed; with the open transaction's events */
    struct chain_end latest;       /* its last commit, kept when it closes; under the pool's lock */
    struct database_id database;   /* as the open transaction found it */
    struct random_digits random;
    struct txn_counters counters;
    int64_t planned_at; /* on the monotonic clock */
    bool in_use;
};

struct store {
    char *address;
    const char *wanted; /* libpq's target_session_attrs */
    struct restore_guard guard;
    struct send_queue *send_queue;
    struct watchdog *watchdog; /* only under STORE_SERVE */
    int64_t timeout_ms;        /* of a statement; 0 if there is none */
    pthread_mutex_t lock;
    pthread_cond_t returned;
    struct connection connections[STORE_MAX_CONNECTIONS];
    struct chain_end ends[STORE_MAX_ENDS];
    size_t end_count;
};

/* Waits for a free one, which may not be connected yet. */
struct connection *store_borrow(struct store *store);
void store_give_back(struct txn *txn);
MUST_CHECK bool store_connect(const struct store *store, struct connection *connection,
                              struct error *err);
void connection_close(struct connection *connection);
bool store_is_serving(const struct store *store);
/* Once its draft has committed. */
void store_note_end(struct store *store, struct connection *connection);
void store_copy_latest_ends(struct store *store,
                            struct chain_end out[static STORE_MAX_CONNECTIONS]);

bool restore_guard_admits(struct txn *txn);
MUST_CHECK bool restore_guard_examine(struct txn *txn, struct error *err);

/* Valid until the next call. */
struct str txn_random_hex(struct txn *txn, size_t digits);

MUST_CHECK bool audit_flush(struct txn *txn, struct error *err);
MUST_CHECK bool outbox_flush(struct txn *txn, struct error *err);
MUST_CHECK bool outbox_batch_flush(struct txn *txn, struct error *err);
void outbox_batch_hand_over(struct txn *txn); /* after the commit */
MUST_CHECK bool send_queue_new(struct send_queue **out, struct error *err);
void send_queue_free(struct send_queue *queue);
MUST_CHECK bool schema_prepare(struct store *store, enum store_schema schema, struct error *err);

/* Keys of advisory locks. They start with "warden" in ASCII, to keep clear of other programs'. */
#define LOCK_MIGRATE "x'77617264656e0001'::bigint"
#define LOCK_SINK "x'77617264'::int, hashtext($1)" /* of the sink named $1 */
#define LOCK_CLASS_MEMORY "x'6d656d6f'::int"       /* then the hashtext() of an agent */
#define LOCK_CLASS_ACTION "x'61637469'::int"       /* then that of an action's digest */
#define LOCK_CLASS_MCP "x'6d637063'::int"          /* then some bits of that of an agent */
#define LOCK_ERASE "x'77617264656e0101'::bigint"   /* ...0100 is that of take_event_numbers() */
#define LOCK_FREEZE "x'77617264656e0002'::bigint"
