#include "executor/database/role_check.h"

#include "common/clock.h"
#include "common/doctor_output.h"
#include "executor/database/address.h"
#include "executor/database/connection.h"

#include <stdio.h>

/* The role's name, and a phrase for each right too many. $1: it has only to read. */
static const char excess[] =
    "WITH tables AS (SELECT oid, relowner FROM pg_class WHERE relkind IN ('r', 'p')"
    " AND oid >= " DB_FIRST_USER_OID "),"
    " roles AS (SELECT * FROM pg_roles WHERE pg_has_role(oid, 'MEMBER'))"
    " SELECT current_user, CASE WHEN bool_or(rolsuper) THEN 'is a superuser' ELSE concat_ws('; ',"
    " CASE WHEN bool_or(rolcreaterole) THEN 'can create roles' END,"
    " CASE WHEN bool_or(rolcreatedb) THEN 'can create databases' END,"
    " CASE WHEN bool_or(rolreplication) THEN 'can replicate' END,"
    " CASE WHEN bool_or(rolbypassrls) THEN 'bypasses row security' END,"
    " 'is a member of ' || string_agg(rolname, ', ') FILTER (WHERE rolname IN"
    "  ('pg_execute_server_program', 'pg_read_server_files', 'pg_write_server_files',"
    "   'pg_signal_backend', 'pg_checkpoint', 'pg_write_all_data')),"
    " CASE WHEN bool_or(rolname = 'pg_database_owner') THEN 'owns the database' END,"
    " (SELECT 'owns, and so can drop, ' || count(*) || ' of the tables, such as '"
    "  || min(oid::regclass::text) FROM tables WHERE pg_has_role(relowner, 'MEMBER')),"
    " (SELECT 'can truncate ' || count(*) || ' of the tables, such as ' || min(oid::regclass::text)"
    "  FROM tables WHERE has_table_privilege(oid, 'TRUNCATE')),"
    " (SELECT 'can change rows of ' || count(*) || ' of the tables, such as '"
    "  || min(oid::regclass::text) || ', though its tools only read' FROM tables"
    "  WHERE $1 AND has_table_privilege(oid, 'INSERT, UPDATE, DELETE'))) END FROM roles";

static bool print_role(const struct secrets *secrets, struct str name, bool only_reads)
{
    struct db_terms terms = {
        .deadline = clock_monotonic_ms() + 10 * SECOND_MS, .lock_ms = SECOND_MS, .stop_fd = -1};
    CLEANUP(db_release) struct db_connection db = {.terms = &terms};
    CLEANUP(PQclearp) PGresult *role = NULL;
    struct error why = {0};
    if (!db_address_of(secrets, name, &terms.address, &why) || !db_begin(&db, "READ ONLY", &why) ||
        !DB_QUERY(&db, &role, &why, excess, only_reads ? "true" : "false")) {
        doctor_output_detail(name.ptr, "FAILED", why.text);
        return false;
    }
    const struct str rights = db_text(role, 0, 1);
    char text[2 * KIB];
    if (rights.len)
        snprintf(text, sizeof text,
                 "the role %s has more rights than its tools need: it %s. Give them a role with "
                 "only SELECT%s",
                 PQgetvalue(role, 0, 0), rights.ptr,
                 only_reads ? "" : ", INSERT, UPDATE and DELETE");
    else
        snprintf(text, sizeof text, "the role %s has no right to spare", PQgetvalue(role, 0, 0));
    doctor_output_detail(name.ptr, rights.len ? "warning" : "fine", text);
    return true;
}

bool role_check_print(const struct config *config, const char *read_only)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    const struct secrets *secrets = NULL;
    struct error ignored; /* the runner has said why */
    if (!secrets_load(&arena, config, &secrets, &ignored))
        return false;
    const struct secret_list list = secrets_list(secrets);
    bool all_answer = true, is_first = true;
    for (size_t i = 0; i < list.count; i++) {
        const struct str name = list.items[i].name;
        if (!db_is_address(secrets_values(secrets).items[i]))
            continue;
        if (TAKE_LEAVING(is_first, false))
            puts("\nDatabases, by their secrets:");
        all_answer = print_role(secrets, name, str_is_among(name, read_only)) && all_answer;
    }
    return all_answer;
}
