#include "warden/cli/database.h"
#include "warden/cli/args.h"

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
    rules_freep(&db->rules);
    config_freep(&db->config);
}

bool database_load_rules(struct database *db, struct error *err)
{
    const char *path = NULL;
    return db->rules ||
           (config_require(db->config, "rules", &path, err) && rules_load(path, &db->rules, err));
}

int database_run_list(bool (*list)(struct database *db, bool as_json, struct error *err),
                      const char *usage, int argc, char **argv)
{
    const struct args args = args_parse_printing(usage, 0, argc, argv);
    struct error err = {0};
    CLEANUP(database_close) struct database db = {0};
    if (!database_open(&db, args.config_path, DATABASE_READ, &err) ||
        !list(&db, args.as_json, &err))
        return options_fail(EXIT_NOT_DONE, &err);
    return EXIT_DONE;
}
