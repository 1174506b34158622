/* Brings the database to the version of migrations/NNN_name.sql, or refuses it. */
#include "common/embedded.h"
#include "common/log.h"
#include "warden/store/connection.h"

#include <inttypes.h>

#define FOLDER "migrations/"
#define ASK_THE_OWNER "run `warden migrate` with the setting `postgres_owner`"

static const struct embedded_file *find_migration(int64_t version)
{
    char start[40];
    snprintf(start, sizeof start, FOLDER "%03" PRId64 "_", version);
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (str_starts(str_from(file->path), str_from(start)))
            return file;
    return NULL;
}

static int64_t our_version(void)
{
    int64_t count = 0;
    for (const struct embedded_file *file = embedded_files; file->path; file++)
        if (str_starts(str_from(file->path), STR(FOLDER)))
            REQUIRE(find_migration(++count) == file); /* no gap, and no number twice */
    return count;
}

/* Not by to_regclass(), whose cache may not know yet what another warden has just committed. */
static bool stored_version(struct txn *txn, int64_t *version, bool *may_migrate, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT c.oid IS NOT NULL, current_setting('server_encoding'),"
             " coalesce(pg_has_role(relowner, 'USAGE'), has_schema_privilege(n.oid, 'CREATE')),"
             " has_table_privilege(c.oid, 'SELECT'), current_user"
             " FROM (SELECT) one LEFT JOIN pg_namespace n ON nspname = current_schema()"
             " LEFT JOIN pg_class c ON relnamespace = n.oid AND relname = 'migrations'"))
        return false;
    if (!str_is(sql_text(&rows, 0, 1), "UTF8"))
        return fail(err, ERR_INVALID,
                    "the database's encoding is %s; create it with ENCODING 'UTF8'",
                    sql_text(&rows, 0, 1).ptr);
    *version = 0;
    *may_migrate = sql_bool(&rows, 0, 2);
    if (!sql_bool(&rows, 0, 0))
        return true;
    if (!sql_bool(&rows, 0, 3))
        return fail(err, ERR_INVALID, "the role %s may not use this database; " ASK_THE_OWNER,
                    sql_text(&rows, 0, 4).ptr);
    return SQL_FIRST_INT(txn, version, err, "SELECT max(version) FROM migrations");
}

static bool apply(struct txn *txn, int64_t version, struct error *err)
{
    const struct embedded_file *file = find_migration(version);
    if (!SQL(txn, NULL, err,
             "CREATE TABLE IF NOT EXISTS migrations (version integer PRIMARY KEY, name text NOT "
             "NULL, applied_at timestamptz NOT NULL DEFAULT now())") ||
        !sql_script(txn, NULL, err, embedded_content(file).ptr) ||
        !SQL(txn, NULL, err, "INSERT INTO migrations (version, name) VALUES ($1, $2)",
             SQL_INT(version), str_skip(str_from(file->path), sizeof FOLDER - 1)))
        return fail_context(err, "%s", file->path);
    return true;
}

bool schema_prepare(struct store *store, enum store_schema schema, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    int64_t stored = 0;
    bool may_migrate = false;
    if (!txn_begin(store, &txn, err) ||
        !SQL(&txn, NULL, err, "SELECT pg_advisory_xact_lock(" LOCK_MIGRATE ")") ||
        !stored_version(&txn, &stored, &may_migrate, err))
        return false;

    const int64_t ours = our_version();
    if (stored > ours)
        return fail(err, ERR_INVALID,
                    "the database (version %" PRId64 ") is newer than this warden (version %" PRId64
                    "); upgrade the warden",
                    stored, ours);
    if (stored == ours)
        return true;
    if (schema == STORE_EXPECT_CURRENT || !may_migrate)
        return fail(err, ERR_INVALID,
                    "the database is at version %" PRId64 " and this warden needs %" PRId64 "; %s",
                    stored, ours, may_migrate ? "run `warden migrate`" : ASK_THE_OWNER);

    if (!pg_pipeline_lift_timeout(&txn, err))
        return false;
    for (int64_t version = stored + 1; version <= ours; version++)
        if (!apply(&txn, version, err))
            return false;
    if (!txn_commit(&txn, err))
        return false;
    log_info("migrated the database from version %" PRId64 " to %" PRId64, stored, ours);
    return true;
}
