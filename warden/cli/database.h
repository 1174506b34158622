/* database - what a command that works on Postgres opens: settings, store and one transaction. */
#pragma once
#include "warden/policy/policy.h"
#include "warden/store/store.h"

struct database {
    struct config *config;
    struct store *store;
    struct txn txn;
    struct rules *rules; /* NULL until database_load_rules() */
};

enum database_use { DATABASE_READ, DATABASE_WRITE };

/* Start from CLEANUP(database_close) struct database db = {0}. Reading sees one snapshot. */
MUST_CHECK bool database_open(struct database *db, const char *config_path, enum database_use use,
                              struct error *err);
void database_close(struct database *db); /* rolls back what was not committed */

/* Those that the setting `rules` names. */
MUST_CHECK bool database_load_rules(struct database *db, struct error *err);

/* The whole of a command `list [--json] [--config FILE]`. Returns the exit code. */
int database_run_list(bool (*list)(struct database *db, bool as_json, struct error *err),
                      const char *usage, int argc, char **argv);
