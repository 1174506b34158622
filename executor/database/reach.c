#include "executor/database/reach.h"

enum { ROUNDS_MAX = 64 };

/* Volatile and compiled, but they only look, or make random values. */
#define HARMLESS                                                                                  \
    "clock_timestamp timeofday random random_normal gen_random_uuid uuidv4 uuidv7 current_query " \
    "array_sample array_shuffle pg_sleep pg_sleep_for pg_sleep_until currval lastval "            \
    "pg_sequence_last_value pg_database_size pg_tablespace_size pg_relation_size pg_table_size "  \
    "pg_indexes_size pg_total_relation_size pg_partition_tree pg_partition_ancestors "            \
    "pg_blocking_pids pg_safe_snapshot_blocking_pids pg_lock_status pg_prepared_xact "            \
    "pg_is_in_recovery pg_is_wal_replay_paused pg_get_wal_replay_pause_state pg_current_wal_lsn " \
    "pg_current_wal_insert_lsn pg_current_wal_flush_lsn pg_last_wal_receive_lsn "                 \
    "pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_last_committed_xact pg_xact_status " \
    "txid_status pg_xact_commit_timestamp pg_control_checkpoint pg_control_init "                 \
    "pg_control_recovery pg_control_system pg_collation_actual_version pg_jit_available "         \
    "pg_database_collation_actual_version pg_notification_queue_usage pg_get_multixact_members "  \
    "uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4 gen_random_bytes gen_salt normal_rand " \
    "pgp_sym_encrypt pgp_sym_encrypt_bytea pgp_pub_encrypt pgp_pub_encrypt_bytea "                \
    "pg_stat_statements pg_stat_statements_info pg_buffercache_pages pgstattuple "                \
    "pgstattuple_approx pgstatindex"
/* Not volatile, but they run SQL, or read tables, that they are given as text. */
#define RUN_TEXT                                                                            \
    "table_to_xml table_to_xml_and_xmlschema schema_to_xml schema_to_xml_and_xmlschema "    \
    "database_to_xml database_to_xml_and_xmlschema crosstab crosstab2 crosstab3 crosstab4 " \
    "connectby xpath_table"
#define HOLD_PASSWORDS                                                                             \
    "pg_authid pg_shadow pg_user_mapping pg_user_mappings user_mapping_options _pg_user_mappings " \
    "pg_subscription pg_hba_file_rules pg_file_settings"
#define HOLD_SAMPLES "pg_statistic pg_statistic_ext_data pg_stats pg_stats_ext pg_stats_ext_exprs"

#define USER_MADE(oid) oid " >= " DB_FIRST_USER_OID
/* What each query gives. A definition is text for definition_scan(). */
enum { OID, SCHEMA, NAME, IS_USER_MADE, DEFINITION, SORT, IS_VOLATILE, RETURNS_SET, SOURCE };

/* In each query, $1 has the words, which may name schemas too. */
#define IS_MEANT "(n.nspname = ANY(current_schemas(true) || $1::name[]))"

// clang-format off
/* Of a table's children, only foreign ones can do more than hold rows. $2: there are masks, so it
 * matters what has filled a materialized view. */
static const char relations[] =
    "SELECT c.oid, n.nspname, c.relname, " USER_MADE("c.oid") ", concat_ws(' , ',"
    "  CASE WHEN (c.relkind = 'v' OR c.relkind = 'm' AND $2) AND " USER_MADE("c.oid")
    "       THEN pg_get_viewdef(c.oid) END,"
    "  (SELECT string_agg(concat_ws(' , ', pg_get_expr(polqual, polrelid),"
    "                               pg_get_expr(polwithcheck, polrelid)), ' , ')"
    "   FROM pg_policy WHERE polrelid = c.oid AND c.relrowsecurity),"
    "  (SELECT string_agg(atttypid::regtype::text, ' , ') FROM pg_attribute"
    "   WHERE attrelid = c.oid AND " USER_MADE("atttypid") "),"
    "  (SELECT string_agg(inhrelid::regclass::text, ' , ') FROM pg_inherits WHERE inhparent = c.oid"
    "   AND (SELECT relkind = 'f' OR relhassubclass FROM pg_class WHERE oid = inhrelid))),"
    " c.relkind"
    " FROM pg_class c, pg_namespace n"
    " WHERE c.relname = ANY($1::name[]) AND n.oid = c.relnamespace AND " IS_MEANT;

/* One in the language `internal` is another name for one of PostgreSQL's. One that takes the type
 * `internal` cannot be called from SQL. */
static const char functions[] =
    "SELECT p.oid, n.nspname, p.proname, " USER_MADE("p.oid") ","
    " CASE WHEN " USER_MADE("p.oid") " THEN concat_ws(' , ',"
    "  CASE WHEN l.lanname IN ('sql', 'plpgsql')"
    "       THEN coalesce(pg_get_function_sqlbody(p.oid), p.prosrc) || E'\\n'"
    "       WHEN l.lanname = 'internal' AND p.prokind <> 'a'"
    "       THEN (SELECT string_agg(proname || '()', ' , ') FROM pg_proc"
    "             WHERE prosrc = p.prosrc AND NOT " USER_MADE("oid") ") END,"
    "  pg_get_function_arguments(p.oid), p.prorettype::regtype,"
    "  (SELECT s FROM unnest(p.proconfig) s WHERE s LIKE 'search_path=%'),"
    "  CASE WHEN p.prosecdef THEN p.proowner::regrole END,"
    "  (SELECT concat_ws('() , ', aggtransfn, aggfinalfn, aggcombinefn, aggmtransfn, aggminvtransfn,"
    "                    aggmfinalfn, aggtranstype::regtype)"
    "   FROM pg_aggregate WHERE aggfnoid = p.oid)) END,"
    " l.lanname, p.provolatile = 'v', p.proretset, CASE WHEN l.lanname = 'c' THEN p.prosrc END"
    " FROM pg_proc p, pg_namespace n, pg_language l"
    " WHERE p.proname = ANY($2::name[]) AND n.oid = p.pronamespace AND l.oid = p.prolang"
    " AND " IS_MEANT " AND 'internal'::regtype <> ALL(p.proargtypes)";

/* Any statement may use a comparison without a sign of it, as in a join or an IN, and so may an
 * implicit cast be used. Those of a user's type come with the type, and the others always. */
#define IS_COMPARISON "oprname = ANY('{=,<>,<,>,<=,>=,~~,~~*,~}')"
static const char operators_and_casts[] =
    "SELECT oid, '', oprname, true, concat(oprcode, '()') FROM pg_operator"
    " WHERE " USER_MADE("oid") " AND CASE"
    "  WHEN " IS_COMPARISON " AND NOT " USER_MADE("greatest(oprleft, oprright)") " THEN true"
    "  WHEN " IS_COMPARISON " AND " USER_MADE("least(oprleft, oprright)") " THEN false"
    "  ELSE oprname = ANY($2::name[]) END"
    " UNION ALL SELECT c.oid, '', 'a cast', true, concat(castfunc::regproc, '()') FROM pg_cast c"
    " WHERE " USER_MADE("c.oid") " AND NOT " USER_MADE("greatest(castsource, casttarget)")
    " AND (castcontext = 'i' OR cardinality($1::name[]) > 0 AND EXISTS (SELECT FROM pg_type"
    "  WHERE oid = casttarget AND (typname = ANY($1) OR split_part(format_type(oid, NULL), ' ', 1)"
    "                              = ANY($1))))";

/* What looks like a call may be a cast. */
static const char types[] =
    "SELECT t.oid, n.nspname, t.typname, true, concat_ws(' , ', t.typbasetype::regtype,"
    "  t.typelem::regtype,"
    "  (SELECT string_agg(rngsubtype::regtype || ' , ' || rngtypid::regtype, ' , ') FROM pg_range"
    "   WHERE t.oid IN (rngtypid, rngmultitypid)),"
    "  (SELECT string_agg(pg_get_constraintdef(oid), ' , ') FROM pg_constraint"
    "   WHERE contypid = t.oid),"
    "  (SELECT string_agg(concat(castfunc::regproc, '()'), ' , ') FROM pg_cast"
    "   WHERE t.oid IN (castsource, casttarget) OR t.typarray IN (castsource, casttarget)),"
    "  (SELECT string_agg(concat(amproc, '()'), ' , ') FROM pg_amproc WHERE amproclefttype = t.oid),"
    "  (SELECT string_agg(concat(oprcode, '()'), ' , ') FROM pg_operator"
    "   WHERE " USER_MADE("oid") " AND t.oid IN (oprleft, oprright) AND " IS_COMPARISON "))"
    " FROM pg_type t, pg_namespace n"
    " WHERE t.typname = ANY($1::name[] || $2::name[]) AND n.oid = t.typnamespace AND " IS_MEANT
    " AND " USER_MADE("t.oid");

/* Most statements name no type of a user's, and this is quicker to plan than the query above. */
static const char any_type[] =
    "SELECT FROM pg_type t WHERE typname = ANY($1::name[] || $2::name[])"
    " AND " USER_MADE("oid")
    " AND (typrelid = 0 OR EXISTS (SELECT FROM pg_depend WHERE refclassid = 'pg_type'::regclass"
    "  AND refobjid = t.oid AND deptype <> 'i'))";
// clang-format on

/* All that is reached from some names. */
struct closure {
    struct mentions mentions;
    struct name_list seen; /* the address of a query, and an OID */
    bool has_grown;
};

struct search {
    struct db_connection *db;
    struct arena *arena;
    const struct sql_statement *statement;
    struct reach_terms terms;
    struct reached *out;
    struct closure direct, called; /* the second is what functions reach */
    struct error *err;
};

static bool is_trusted(const struct search *search, const PGresult *rows, int row)
{
    JSON_EACH (item, search->terms.trusted) {
        struct str schema, name;
        if (!str_cut(item->text, '.', &schema, &name))
            name = TAKE_LEAVING(schema, db_text(rows, row, SCHEMA));
        if (str_equal(name, db_text(rows, row, NAME)) &&
            str_equal(schema, db_text(rows, row, SCHEMA)))
            return true;
    }
    return false;
}

static bool refuse(const struct search *search, const PGresult *rows, int row, const char *what,
                   const char *why)
{
    return fail(search->err, ERR_INVALID, "It uses the %s %s.%s, which %s.", what,
                PQgetvalue(rows, row, SCHEMA), PQgetvalue(rows, row, NAME), why);
}

#define OR_TRUST "; an operator who knows it to be harmless can list it under database.trust"

static bool is_written(const struct sql_statement *statement, struct str name)
{
    for (size_t p = 0; p < statement->part_count; p++)
        for (size_t i = 0; i < statement->parts[p].writes.count; i++)
            if (str_equal(statement->parts[p].writes.items[i].name, name))
                return true;
    return false;
}

static bool check_relation(const struct search *search, const struct closure *closure,
                           const PGresult *rows, int row)
{
    const struct str name = db_text(rows, row, NAME), sort = db_text(rows, row, SORT);
    const bool is_built_in = !db_bool(rows, row, IS_USER_MADE);
    const struct masks *masks = search->terms.masks;
    if (is_built_in && str_starts(name, STR("pg_")) && is_written(search->statement, name))
        return refuse(search, rows, row, "table", "is PostgreSQL's own and not to be changed");
    if (is_built_in && str_is_among(name, HOLD_PASSWORDS))
        return refuse(search, rows, row, "table", "holds passwords; pg_roles lists the roles");
    if (masks->count && (str_is(sort, "t") || (is_built_in && str_is_among(name, HOLD_SAMPLES))))
        return refuse(search, rows, row, "table", "may hold values of masked columns");
    if (closure == &search->called && masks_cover(masks, db_text(rows, row, OID), (struct str){0}))
        return fail(search->err, ERR_INVALID,
                    "It calls a function that reads %.*s, and so could give away masked columns; "
                    "read the table itself.",
                    STR_ARG(name));
    return !str_is(sort, "f") || is_trusted(search, rows, row) ||
           refuse(search, rows, row, "foreign table",
                  "does its work outside the database" OR_TRUST);
}

static bool check_function(const struct search *search, const PGresult *rows, int row)
{
    const struct str name = db_text(rows, row, NAME), language = db_text(rows, row, SORT);
    if (db_bool(rows, row, IS_USER_MADE) && str_is_among(language, "sql plpgsql"))
        return true;
    if (!str_is_among(language, "sql c internal"))
        return refuse(search, rows, row, "function", "is in a language that is not read" OR_TRUST);
    if (str_is_among(name, RUN_TEXT) || str_starts(db_text(rows, row, SOURCE), STR("crosstab")))
        return refuse(search, rows, row, "function", "runs SQL that it is given as text");
    return !db_bool(rows, row, IS_VOLATILE) || str_is_among(name, HARMLESS) ||
           (search->statement->access == SQL_WRITE && str_is(name, "nextval")) ||
           refuse(search, rows, row, "function", "may act where no rollback reaches" OR_TRUST);
}

static bool note_writes(const struct search *search, const PGresult *rows, int row)
{
    static const char *const verbs[] = {"insert", "update", "delete"};
    struct column_writes *writes = &search->out->writes;
    for (size_t i = 0; i < ARRAY_LEN(verbs); i++) {
        struct column_write *added =
            ARENA_PUSH(search->arena, writes->items, writes->count, search->err);
        if (!added)
            return false;
        added->table = (struct sql_name){db_text(rows, row, SCHEMA), db_text(rows, row, NAME)};
        added->verb = str_from(verbs[i]);
    }
    return true;
}

static bool take_row(struct search *search, struct closure *closure, const char *query,
                     const PGresult *rows, int row)
{
    struct closure *next = query == functions ? &search->called : closure;
    struct str opaque;
    if (query == functions && db_bool(rows, row, RETURNS_SET) &&
        !name_list_add(search->arena, &search->out->set_functions, db_text(rows, row, NAME),
                       search->err))
        return false;
    if (query == functions && is_trusted(search, rows, row))
        return true;
    if ((query == functions && !check_function(search, rows, row)) ||
        (query == relations && !check_relation(search, closure, rows, row)) ||
        (query == relations && closure == &search->called && !note_writes(search, rows, row)) ||
        !definition_scan(search->arena, db_text(rows, row, DEFINITION), query == functions,
                         &next->mentions, &opaque, search->err))
        return false;
    next->has_grown |= db_text(rows, row, DEFINITION).len > 0;
    if (query != functions || !opaque.len)
        return true;
    struct str why;
    return arena_printf(search->arena, &why, search->err,
                        "has the command %.*s, so what it does is not known" OR_TRUST,
                        STR_ARG(opaque)) &&
           refuse(search, rows, row, "function", why.ptr);
}

static struct str_list sort(struct name_list *names)
{
    const struct str_list sorted = str_sort(names->items, names->count);
    names->count = sorted.count;
    return sorted;
}

static bool ask(struct search *search, struct closure *closure, const char *query, struct str words,
                const char *second)
{
    CLEANUP(PQclearp) PGresult *result = NULL;
    if (!DB_QUERY(search->db, &result, search->err, query, words.ptr, second))
        return false;
    const PGresult *rows = result;
    if (!db_keep(search->arena, TAKE(result), search->err))
        return false;
    const struct str_list seen = sort(&closure->seen);
    for (int row = 0; row < PQntuples(rows); row++) {
        struct str key;
        if (!arena_printf(search->arena, &key, search->err, "%p %s", (const void *)query,
                          PQgetvalue(rows, row, OID)))
            return false;
        if (!str_sorted_has(seen, key) &&
            !(name_list_add(search->arena, &closure->seen, key, search->err) &&
              take_row(search, closure, query, rows, row)))
            return false;
    }
    return true;
}

static bool as_array(struct search *search, struct name_list *names, struct str *out)
{
    return db_array(search->arena, sort(names), out, search->err);
}

/* Each round asks for all names so far, since a schema may be named later than what is in it. */
static bool complete(struct search *search, struct closure *closure)
{
    struct mentions *mentions = &closure->mentions;
    for (int round = 0; TAKE_LEAVING(closure->has_grown, false); round++) {
        struct str words, called, operators;
        CLEANUP(PQclearp) PGresult *typed = NULL;
        if (round == ROUNDS_MAX)
            return fail(search->err, ERR_INVALID, "Its views and functions are nested too deeply.");
        if (!as_array(search, &mentions->words, &words) ||
            !as_array(search, &mentions->functions, &called) ||
            !as_array(search, &mentions->operators, &operators) ||
            !ask(search, closure, relations, words, search->terms.masks->count ? "t" : "f") ||
            (mentions->functions.count && !ask(search, closure, functions, words, called.ptr)) ||
            !ask(search, closure, operators_and_casts, words, operators.ptr) ||
            !DB_QUERY(search->db, &typed, search->err, any_type, words.ptr, called.ptr) ||
            (PQntuples(typed) && !ask(search, closure, types, words, called.ptr)))
            return false;
    }
    return true;
}

static bool add_names(struct search *search, struct sql_names names, struct name_list *list)
{
    for (const struct sql_name *name = names.items; name < names.items + names.count; name++)
        if (!name_list_add(search->arena, list, name->name, search->err) ||
            (name->schema.len && !name_list_add(search->arena, &search->direct.mentions.words,
                                                name->schema, search->err)))
            return false;
    return true;
}

bool reach_check(struct db_connection *db, struct arena *arena,
                 const struct sql_statement *statement, struct reach_terms terms,
                 struct reached *out, struct error *err)
{
    struct search search = {db, arena, statement, terms, out, .direct.has_grown = true, .err = err};
    struct mentions *first = &search.direct.mentions;
    for (size_t i = 0; i < statement->part_count; i++)
        if (!add_names(&search, statement->parts[i].writes, &first->words))
            return false;
    return add_names(&search, statement->reads, &first->words) &&
           add_names(&search, statement->types, &first->words) &&
           add_names(&search, statement->calls, &first->functions) &&
           add_names(&search, statement->fields, &first->functions) &&
           add_names(&search, statement->operators, &first->operators) &&
           complete(&search, &search.direct) && complete(&search, &search.called);
}
