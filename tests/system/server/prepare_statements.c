/* Prepares many statements on one connection, runs each twice, and prints the answers. */
#include "warden/store/sql.h"

#include <inttypes.h>
#include <stdio.h>

enum { STATEMENTS = 300 };

static bool run_all(struct store *store, struct error *err)
{
    static char statements[STATEMENTS][24]; /* a statement is known by its address */
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(store, &txn, err))
        return false;
    for (size_t i = 0; i < STATEMENTS; i++) {
        struct rows rows = {0};
        snprintf(statements[i], sizeof statements[i], "SELECT %zu", i);
        if (!SQL_OFTEN(&txn, &rows, err, statements[i]))
            return false;
        printf("%" PRId64 "\n", sql_int(&rows, 0, 0));
    }
    int64_t prepared = 0;
    if (!SQL_FIRST_INT(&txn, &prepared, err,
                       "SELECT count(*) FROM pg_prepared_statements"
                       " WHERE statement ~ '^SELECT [0-9]+$'"))
        return false;
    printf("%" PRId64 " prepared\n", prepared);
    return txn_commit(&txn, err);
}

int main(void)
{
    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(store_freep) struct store *store = NULL;
    if (config_load(NULL, &config, &err) &&
        store_open(config, STORE_EXPECT_CURRENT, &store, &err) && run_all(store, &err) &&
        run_all(store, &err))
        return 0;
    fprintf(stderr, "%s\n", err.text);
    return 1;
}
