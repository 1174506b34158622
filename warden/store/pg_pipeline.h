/* pg_pipeline - statements on their way to Postgres and back. For sql.c, bulk_copy.c and txn.c.
 *
 * A prepared statement can be queued, and then travels with the next one whose answer is needed.
 * Whatever else uses the connection has to call pg_pipeline_sync() first.
 */
#pragma once
#include "warden/store/sql.h"
#include "warden/store/watchdog.h"

/* Zeroed for a new connection. */
struct pg_pipeline {
    PGconn *pg;
    const void **prepared; /* what each was prepared for; its index names it */
    size_t prepared_count;
    size_t queued;
    struct watchdog_entry watched;
    bool no_timeout; /* the open transaction may wait as long as it takes */
};

PGconn *pg_pipeline_pg(const struct txn *txn);

/* Stands at the start of each block that calls libpq to send or to receive. */
#define PG_PIPELINE_WAITS(txn)  \
    CLEANUP(watchdog_wait_over) \
    __attribute__((unused)) struct watchdog_entry *waits_ = pg_pipeline_wait(txn)
struct watchdog_entry *pg_pipeline_wait(const struct txn *txn);
/* Exempts the rest of the transaction from the setting postgres_timeout. */
MUST_CHECK bool pg_pipeline_lift_timeout(struct txn *txn, struct error *err);

struct pg_pipeline_name {
    char text[24]; /* empty: not prepared */
};
/* `key` is any address that stands for the statement as long as the program runs. */
struct pg_pipeline_name pg_pipeline_find(const struct txn *txn, const void *key);
MUST_CHECK bool pg_pipeline_prepare(struct txn *txn, const void *key, const char *statement,
                                    struct pg_pipeline_name *name, struct error *err);

/* With `lengths` the values are binary, and else text. */
MUST_CHECK bool pg_pipeline_queue(struct txn *txn, const struct pg_pipeline_name *name, int count,
                                  const char *const *values, const int *lengths, struct error *err);
/* Waits for all that is queued, and reports the first failure. `rows` gets the last one's. */
MUST_CHECK bool pg_pipeline_sync(struct txn *txn, struct rows *rows, struct error *err);
/* Hands the result to the transaction, and turns a failed one into an error. */
MUST_CHECK bool pg_pipeline_accept(struct txn *txn, PGresult *result, struct rows *rows,
                                   struct error *err);
MUST_CHECK bool pg_pipeline_lost(struct error *err); /* always false */
