#include "warden/cli/database.h"

bool database_open(struct database *db, const char *config_path, enum database_use use,
                   struct error *err)
{
    return config_load(config_path, &db->config, err) &&
           store_open(db->config, STORE_EXPECT_CURRENT, &db->store, err) &&
           (use == DATABASE_READ ? txn_begin_snapshot : txn_begin)(db->store, &db->txn, err);
}

void database_close(struct database *db)
{
    txn_end(&db->txn);
    store_freep(&db->store);
    config_freep(&db->config);
}
