/* database - what a command that works on Postgres opens: settings, store and one transaction. */
#pragma once
#include "warden/store/store.h"

struct database {
    struct config *config;
    struct store *store;
    struct txn txn;
};

enum database_use { DATABASE_READ, DATABASE_WRITE };

/* Start from CLEANUP(database_close) struct database db = {0}. Reading sees one snapshot. */
MUST_CHECK bool database_open(struct database *db, const char *config_path, enum database_use use,
                              struct error *err);
void database_close(struct database *db); /* rolls back what was not committed */
