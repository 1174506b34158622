#include "warden/store/roles.h"
#include "warden/store/connection.h"

DEFINE_CLEANUP(PQconninfoOption *, PQconninfoFree)
DEFINE_CLEANUP(char *, PQfreemem)

#define OUR_RELATIONS \
    "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = current_schema()"

/* Writing through a view would be done with its owner's rights, so views are only read. */
static const char server_grants[] =
    "SELECT string_agg(format('REVOKE ALL ON %1$I FROM %2$I; GRANT %3$s ON %1$I TO %2$I;',"
    " c.relname, $1::text, CASE"
    "  WHEN c.relkind = 'S' THEN 'USAGE, SELECT'"
    "  WHEN c.relkind = 'v' OR c.relname IN ('migrations', 'audit_prunes') THEN 'SELECT'"
    "  WHEN c.relname IN ('audit_blocks', 'audit_index', 'audit_witnessed', 'audit_gaps',"
    "   'audit_erasures', 'rule_files')"
    "   THEN 'SELECT, INSERT'"
    "  WHEN c.relname = 'audit_chains' THEN 'SELECT, INSERT, UPDATE (length, head)'"
    "  WHEN c.relname = 'rule_sets' THEN 'SELECT, INSERT, UPDATE (last_loaded_at)'"
    "  WHEN c.relname = 'retention' THEN 'SELECT, UPDATE (through)'"
    "  WHEN c.relname = 'requests' THEN 'SELECT, INSERT, UPDATE'"
    "  ELSE 'SELECT, INSERT, UPDATE, DELETE' END), '')"
    /* After `pg_restore --no-privileges`, everybody may call it. */
    " || format('REVOKE ALL ON FUNCTION erase_expired FROM PUBLIC;"
    " GRANT EXECUTE ON FUNCTION erase_expired TO %I', $1::text)"
    " FROM " OUR_RELATIONS " WHERE c.relkind IN ('r', 'v', 'S') AND c.relowner ="
    " (SELECT relowner FROM pg_class WHERE oid = 'migrations'::regclass)";

static const char reader_grants[] =
    "SELECT string_agg(format('GRANT SELECT ON %I TO %I;', c.relname, $1::text), '')"
    " FROM " OUR_RELATIONS " WHERE c.relname IN ('audit_log', 'request_log')";

static const char entry_grants[] =
    "SELECT format('GRANT CONNECT ON DATABASE %1$I TO %3$I; GRANT USAGE ON SCHEMA %2$I TO %3$I',"
    " current_database(), current_schema(), $1::text)";

/* GRANT takes no parameters, so Postgres quotes the names and gives us the statements to run. */
static bool run_composed(struct txn *txn, const char *composer, struct str role, struct error *err)
{
    struct str script;
    return SQL_FIRST_TEXT(txn, &script, err, composer, role) &&
           (!script.len || sql_script(txn, NULL, err, script.ptr));
}

static const char *option_of(const PQconninfoOption *options, const char *keyword)
{
    for (; options && options->keyword; options++)
        if (str_is(str_from(options->keyword), keyword))
            return options->val;
    return NULL;
}

/* The password is hashed here, so that it stands in no log of the server. */
static bool create_role(struct txn *txn, struct str name, const char *password, struct error *err)
{
    CLEANUP(PQfreememp)
    char *hash =
        password ? PQencryptPasswordConn(pg_pipeline_pg(txn), password, name.ptr, "scram-sha-256")
                 : NULL;
    if (password && !hash)
        return fail(err, ERR_INTERNAL, "cannot hash the password of the role %s", name.ptr);
    struct rows rows = {0};
    return (SQL(txn, &rows, err,
                "SELECT format('CREATE ROLE %I LOGIN PASSWORD %L', $1::text, nullif($2, ''))", name,
                str_from(hash)) &&
            sql_script(txn, NULL, err, sql_text(&rows, 0, 0).ptr)) ||
           fail_context(err, "the role %s does not exist, and creating it failed", name.ptr);
}

/* No row if there is no such role. Whoever owns a schema or a database can drop what is in it. */
static bool find_role(struct txn *txn, struct str name, struct rows *rows, struct error *err)
{
    return SQL(txn, NULL, err, "SELECT pg_advisory_xact_lock(" LOCK_MIGRATE ")") &&
           SQL(txn, rows, err,
               "SELECT r.rolcreaterole OR pg_has_role(r.oid, c.relowner, 'MEMBER')"
               " OR pg_has_role(r.oid, n.nspowner, 'MEMBER') OR pg_has_role(r.oid, (SELECT datdba"
               "  FROM pg_database WHERE datname = current_database()), 'MEMBER')"
               " FROM pg_roles r, " OUR_RELATIONS
               " WHERE r.rolname = $1 AND c.relname = 'audit_blocks'",
               name);
}

bool roles_set_up_server(struct txn *txn, const char *address, struct str *name, struct error *err)
{
    CLEANUP(PQconninfoFreep) PQconninfoOption *options = PQconninfoParse(address, NULL);
    const struct str user = str_from(option_of(options, "user"));
    if (!user.len)
        return fail(err, ERR_INVALID,
                    "beside `postgres_owner`, the setting `postgres` has to name its user");
    struct rows role = {0};
    if (!arena_copy(&txn->arena, user, name, err) || !find_role(txn, *name, &role, err))
        return false;
    if (role.count && sql_bool(&role, 0, 0))
        return fail(err, ERR_INVALID,
                    "the role %s could change the audit trail, as an owner, a superuser or one "
                    "that creates roles; name another user in the setting `postgres`",
                    name->ptr);
    return (role.count || create_role(txn, *name, option_of(options, "password"), err)) &&
           run_composed(txn, entry_grants, *name, err) &&
           run_composed(txn, server_grants, *name, err);
}

bool roles_set_up_reader(struct txn *txn, struct str name, struct error *err)
{
    struct rows role = {0};
    if (!find_role(txn, name, &role, err))
        return false;
    if (!role.count)
        return fail(err, ERR_INVALID, "there is no role \"%.*s\"; make it with CREATE ROLE first",
                    STR_ARG(name));
    return run_composed(txn, entry_grants, name, err) &&
           run_composed(txn, reader_grants, name, err);
}

bool roles_may_rewrite(struct txn *txn, bool *may, struct error *err)
{
    return SQL_ANY(txn, may, err,
                   "SELECT WHERE has_table_privilege('audit_blocks', 'UPDATE, DELETE, TRUNCATE')");
}
