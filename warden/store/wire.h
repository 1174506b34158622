/* wire - statements on their way to Postgres and back. For sql.c, bulk.c and txn.c.
 *
 * A prepared statement can be queued, and then travels with the next one whose answer is needed.
 * Whatever else uses the connection has to call wire_settle() first.
 */
#pragma once
#include "warden/store/sql.h"
#include "warden/store/vigil.h"

/* Zeroed for a new connection. */
struct wire {
    PGconn *pg;
    const void **prepared; /* what each was prepared for; its index names it */
    size_t prepared_count;
    size_t queued;
    struct vigil_post post;
    bool patient; /* the open transaction may wait as long as it takes */
};

PGconn *wire_pg(const struct txn *txn);

/* Stands at the start of each block that calls libpq to send or to receive. */
#define WIRE_WAITS(txn) \
    CLEANUP(vigil_wait_over) __attribute__((unused)) struct vigil_post *waits_ = wire_wait(txn)
struct vigil_post *wire_wait(const struct txn *txn);
/* Exempts the rest of the transaction from the setting postgres_timeout. */
MUST_CHECK bool wire_be_patient(struct txn *txn, struct error *err);

struct wire_name {
    char text[24]; /* empty: not prepared */
};
/* `key` is any address that stands for the statement as long as the program runs. */
struct wire_name wire_find(const struct txn *txn, const void *key);
MUST_CHECK bool wire_prepare(struct txn *txn, const void *key, const char *statement,
                             struct wire_name *name, struct error *err);

/* With `lengths` the values are binary, and else text. */
MUST_CHECK bool wire_queue(struct txn *txn, const struct wire_name *name, int count,
                           const char *const *values, const int *lengths, struct error *err);
/* Waits for all that is queued, and reports the first failure. `rows` gets the last one's. */
MUST_CHECK bool wire_settle(struct txn *txn, struct rows *rows, struct error *err);
/* Hands the result to the transaction, and turns a failed one into an error. */
MUST_CHECK bool wire_accept(struct txn *txn, PGresult *result, struct rows *rows,
                            struct error *err);
MUST_CHECK bool wire_lost(struct error *err); /* always false */
