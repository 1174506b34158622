/* store - Postgres: a pool of connections, and transactions on them.
 *
 *     CLEANUP(txn_end) struct txn txn = {0};
 *     return txn_begin(store, &txn, err) && ... && txn_commit(&txn, err);
 *
 * The other headers here are the queries, a table or two each. Audit events and messages that a
 * transaction adds are written with its commit, so none exists without the others.
 *
 * Memory:  whatever a query returns lives until txn_end().
 * Errors:  ERR_RETRY for a lost connection or a conflict. After any error, end the transaction.
 *          A commit that failed may still have happened: make work safe to repeat.
 * Threads: share the store; a transaction belongs to one thread, which has one at a time.
 */
#pragma once
#include "common/arena.h"
#include "common/config.h"
#include "common/digest.h"

struct store;

enum store_schema {
    STORE_EXPECT_CURRENT, /* refuse a database that lacks migrations */
    STORE_MIGRATE,        /* apply them; several processes may try at once */
    STORE_SERVE,          /* the same, and no statement may wait longer than postgres_timeout */
};

/* Uses the setting `postgres`. A database newer than this binary is refused. ERR_RETRY
 * means that Postgres is away or in trouble; one that is there and refuses us is ERR_INVALID. */
MUST_CHECK bool store_open(const struct config *config, enum store_schema schema,
                           struct store **out, struct error *err);
/* The same with `postgres_owner`, where that is set. */
MUST_CHECK bool store_open_as_owner(const struct config *config, enum store_schema schema,
                                    struct store **out, struct error *err);
void store_free(struct store *store);
DEFINE_CLEANUP(struct store *, store_free)

struct send_queue *store_send_queue(const struct store *store); /* see outbox_batch.h */

struct txn {
    struct arena arena; /* callers may use it too */
    int64_t now;        /* the database's clock, which all wardens share */

    struct local_state *rule_state;          /* see rule_state.h; NULL until it is needed */
    struct session_history *session_history; /* the same, for session_history.h */

    /* The rest is the store's. */
    int64_t unsettled_rows; /* requests that have moved and are not stored, or are stored as new */
    struct store *store;
    struct connection *connection;
    struct audit_places {
        struct arena arena;
        struct audit_place *first, *last, *unnumbered; /* the last is the first of those */
    } events;
    struct buf outbox_messages, outbox_batch; /* rows: see bulk_copy.h */
    struct str outbox_batch_id;
    size_t notifications; /* that were added */
    bool has_no_sink;
    uint64_t last_row_id; /* without its time */
};

MUST_CHECK bool txn_begin(struct store *store, struct txn *txn, struct error *err);
/* Read-only, and every query sees the same state. */
MUST_CHECK bool txn_begin_snapshot(struct store *store, struct txn *txn, struct error *err);
/* Commits a change that means nothing, to learn whether that can be done. */
MUST_CHECK bool txn_probe(struct store *store, struct error *err);
/* Waits until the statements so far have run, and so hold their locks. */
MUST_CHECK bool txn_sync(struct txn *txn, struct error *err);
/* Gives the connection back. What was read stays valid until txn_end(). */
MUST_CHECK bool txn_commit(struct txn *txn, struct error *err);
/* Rolls back what was not committed. A zeroed txn is fine, and is what this leaves. */
void txn_end(struct txn *txn);

/* How far this process has written an audit chain. Zeroed: none is registered yet. */
struct chain_end {
    int64_t length;
    char id[17];
    struct digest head;
};

/* Chains beyond so many, which takes a storm of lost connections, are left to be witnessed. */
enum { STORE_MAX_ENDS = 256 };

/* The chains to which a commit has added since the last call, and their count. Any thread. */
size_t store_take_ends(struct store *store, struct chain_end out[static STORE_MAX_ENDS]);
