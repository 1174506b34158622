#include "executor/database/touched.h"

#include <inttypes.h>
#include <sys/param.h>

enum { SMALL_PAGES = 256, WINDOW_PAGES = 1024, SPARE_KEYS = 100 };
#define SQL_BYTES (4 * MIB)

// clang-format off
/* They also count earlier transactions of the session, and what was rolled back within this one. */
#define COUNTERS                                                                              \
    "(SELECT oid, pg_stat_get_xact_tuples_inserted(oid) i, pg_stat_get_xact_tuples_updated(oid) u," \
    " pg_stat_get_xact_tuples_deleted(oid) d FROM pg_class WHERE relkind IN ('r', 'm'))"
#define PAGE_BYTES "current_setting('block_size')::int"

enum { TRANSACTION = 4 };
static const char counters_before[] =
    "SELECT array_agg(oid), array_agg(i), array_agg(u), array_agg(d), pg_current_xact_id()::xid"
    " FROM " COUNTERS " s WHERE i + u + d > 0";

static const char blind_spots[] =
    "SELECT current_setting('track_counts')::bool, (SELECT min(relation::regclass::text)"
    " FROM pg_locks, pg_foreign_table"
    " WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock' AND relation = ftrelid)";

enum { OID, SCHEMA, NAME, SOURCE, INSERTS, UPDATES, DELETES, PARTS, BOUNDS, PAGES, HIDES_ROWS,
       IS_BUILT_IN, IS_READABLE };
static const char changed_tables[] =
    "SELECT r.oid, nspname, relname,"
    " CASE relkind WHEN 'p' THEN '' ELSE 'ONLY ' END || format('%I.%I', nspname, relname),"
    " sum(p.i), sum(p.u), sum(p.d), array_agg(p.oid),"
    " string_agg(coalesce(pg_get_partition_constraintdef(p.oid), 'true'), ' OR '),"
    " max(pg_relation_size(p.oid)) / " PAGE_BYTES ", row_security_active(r.oid),"
    " r.oid < " DB_FIRST_USER_OID ","
    " has_table_privilege(r.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')"
    " FROM (SELECT oid, coalesce(pg_partition_root(oid)::oid, oid) root, s.i - coalesce(b.i, 0) i,"
    "   s.u - coalesce(b.u, 0) u, s.d - coalesce(b.d, 0) d FROM " COUNTERS " s"
    "  LEFT JOIN unnest($1::oid[], $2::int8[], $3::int8[], $4::int8[]) b(oid, i, u, d) USING (oid)"
    "  WHERE s.i + s.u + s.d > coalesce(b.i + b.u + b.d, 0) OFFSET 0) p, pg_class r, pg_namespace n"
    " WHERE r.oid = p.root AND n.oid = relnamespace"
    " GROUP BY r.oid, n.oid, nspname, relname, relkind ORDER BY nspname, relname";

static const char table_columns[] =
    "SELECT attname, quote_ident(attname), format_type(atttypid, atttypmod), attnum,"
    " atttypid = ANY('{timestamp,timestamptz,time,timetz}'::regtype[]) AND atttypmod BETWEEN 0 AND 5,"
    " array_position((indkey::int2[])[0:indnkeyatts - 1], attnum) AS in_key"
    " FROM pg_attribute LEFT JOIN pg_index ON indrelid = attrelid AND indisprimary"
    " WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY in_key, attnum";

/* Every place on the pages that were read, and on the last ones, where new rows mostly go. */
static const char likely_places[] =
    "SELECT ARRAY(SELECT format('(%s,%s)', page, item) FROM ("
    " SELECT page::int8 FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'SIReadLock'"
    "  AND relation = ANY($1::oid[]) AND page IS NOT NULL"
    " UNION SELECT greatest(pg_relation_size(part) / " PAGE_BYTES " - back, 0)"
    "  FROM unnest($1::oid[]) part, generate_series(1, 4) back) pages,"
    " generate_series(1, " PAGE_BYTES " / 28) item)";
// clang-format on

/* For the versions on one side, in one table. */
struct search {
    const struct touched *touched;
    const struct touched_table *table;
    struct str bounds;                   /* of the partitions that have changed */
    struct db_connection *sees, *misses; /* the versions */
    int64_t most;
    struct version_set *found;
    PGresult *result; /* which that points into */
};

static void search_release(struct search *search)
{
    PQclear(search->result);
}

/* Adds the versions that meet a condition, which may take $1, unless all have been found. */
PRINTF(4, 5)
static bool look(struct search *search, const char *value, struct error *err, const char *format,
                 ...)
{
    if (search->found->count >= search->most)
        return true;
    CLEANUP(buf_release) struct buf text = buf_with_limit(SQL_BYTES);
    CLEANUP(PQclearp) PGresult *seen = NULL;
    struct str sql;
    buf_printf(&text,
               "SELECT array_agg(" TOUCHED_ID "), array_agg(t.ctid) FROM %s t WHERE (%s) AND ",
               search->table->source.ptr, search->bounds.ptr);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (!buf_finish(&text, &sql, err) ||
        !db_query(search->sees, sql.ptr, &value, value != NULL, &seen, err))
        return false;
    if (PQgetisnull(seen, 0, 0))
        return true;
    buf_clear(&text);
    buf_printf(&text,
               "SELECT array_agg(id), array_agg(place), count(*) FROM ("
               " SELECT * FROM unnest($1::text[], $2::tid[]) seen(id, place)"
               " EXCEPT SELECT " TOUCHED_ID ", t.ctid FROM %s t WHERE (%s) AND t.ctid = ANY($2)"
               " UNION SELECT * FROM unnest($3::text[], $4::tid[])) found",
               search->table->source.ptr, search->bounds.ptr);
    if (!buf_finish(&text, &sql, err) ||
        !DB_QUERY(search->misses, &search->result, err, sql.ptr, PQgetvalue(seen, 0, 0),
                  PQgetvalue(seen, 0, 1), search->found->ids, search->found->places))
        return false;
    *search->found =
        (struct version_set){db_text(search->result, 0, 0).ptr, db_text(search->result, 0, 1).ptr,
                             db_int(search->result, 0, 2)};
    return true;
}

static const char *transaction_of(const struct search *search)
{
    return PQgetvalue(search->touched->before, 0, TRANSACTION);
}

/* An old version has an xmax. That is our transaction or a later one, unless others had locked the
 * row too. Rows that were once locked keep one as well, so the last search goes piece by piece. */
static bool find_old(struct search *search, const char *likely, int64_t pages, struct error *err)
{
    if (likely && !(look(search, likely, err, "t.ctid = ANY($1::tid[]) AND t.xmax <> '0'::xid") &&
                    look(search, transaction_of(search), err, "age(t.xmax) <= age($1::xid)")))
        return false;
    for (int64_t page = 0; page < pages; page += WINDOW_PAGES)
        if (!look(search, NULL, err,
                  "t.ctid >= '(%" PRId64 ",0)' AND t.ctid < '(%" PRId64 ",0)'"
                  " AND t.xmax <> '0'::xid",
                  page, page + WINDOW_PAGES))
            return false;
    return true;
}

/* A frozen row's xmin may be any number, and so seem to be later than ours. */
#define IS_RECENT "age(t.xmin) - age('%s'::xid)::int8 BETWEEN -100000000 AND 0"

/* An updated row mostly keeps its key, and an inserted one mostly has one of the highest. */
static bool find_new_by_key(struct search *search, struct error *err)
{
    const struct touched_table *table = search->table;
    CLEANUP(buf_release) struct buf key = buf_with_limit(SQL_BYTES);
    CLEANUP(buf_release) struct buf types = buf_with_limit(SQL_BYTES);
    CLEANUP(buf_release) struct buf query = buf_with_limit(SQL_BYTES);
    CLEANUP(PQclearp) PGresult *keys = NULL;
    struct str names, definitions;
    touched_add_columns(&key, table, table->key_count);
    for (size_t i = 0; i < table->key_count; i++)
        buf_printf(&types, "%s%s %s", i ? ", " : "", table->columns[i].quoted.ptr,
                   table->columns[i].type.ptr);
    if (!buf_finish(&key, &names, err) || !buf_finish(&types, &definitions, err))
        return false;
    buf_printf(&query, "SELECT jsonb_agg(k.*) FROM (SELECT %s", names.ptr);
    if (table->updated && table->old.count &&
        !(touched_query(search->touched->witness, table, &table->old, &query, ") k", &keys, err) &&
          look(search, PQgetvalue(keys, 0, 0), err,
               "(%s) IN (SELECT * FROM jsonb_to_recordset($1) k(%s)) AND " IS_RECENT, names.ptr,
               definitions.ptr, transaction_of(search))))
        return false;
    return look(search, NULL, err,
                "t.ctid = ANY(ARRAY(SELECT t.ctid FROM %s t ORDER BY t.%s DESC LIMIT %" PRId64
                ")) AND " IS_RECENT,
                table->source.ptr, table->columns[0].quoted.ptr, table->inserted + SPARE_KEYS,
                transaction_of(search));
}

static bool find_new(struct search *search, const char *likely, struct error *err)
{
    if (likely && !look(search, likely, err, "t.ctid = ANY($1::tid[]) AND " IS_RECENT,
                        transaction_of(search)))
        return false;
    if (likely && search->table->key_count && search->found->count < search->most &&
        !find_new_by_key(search, err))
        return false;
    return look(search, NULL, err, IS_RECENT, transaction_of(search));
}

/* The counters count a row as often as it was changed. What is left is the difference. */
static bool settle_counts(struct touched_table *table, bool hides_rows, struct error *err)
{
    const int64_t old = table->old.count, new = table->new.count;
    const int64_t most_old = table->updated + table->deleted;
    const int64_t most_new = table->updated + table->inserted;
    const int64_t updated = table->inserted == 0 ? new
                            : table->deleted == 0
                                ? old
                                : MAX(MAX(old - table->deleted, 0), new - table->inserted);
    if (old > most_old || new > most_new || updated > MIN(old, new) ||
        (hides_rows && (old < most_old || new < most_new)))
        return fail(err, ERR_INVALID, "Not all rows that it changes in %s.%s can be found%s.",
                    table->schema.ptr, table->name.ptr,
                    hides_rows ? ", since row security hides some from the tool's role" : "");
    table->updated = updated;
    table->deleted = old - updated;
    table->inserted = new - updated;
    return true;
}

static bool load_columns(const struct touched *touched, struct touched_table *table,
                         struct error *err)
{
    CLEANUP(PQclearp) PGresult *rows = NULL;
    if (!DB_QUERY(touched->writer, &rows, err, table_columns, table->oid.ptr))
        return false;
    for (int i = 0; i < PQntuples(rows); i++) {
        struct touched_column *column =
            ARENA_PUSH(touched->arena, table->columns, table->column_count, err);
        if (!column)
            return false;
        *column =
            (struct touched_column){db_text(rows, i, 0), db_text(rows, i, 1), db_text(rows, i, 2),
                                    db_text(rows, i, 3), db_bool(rows, i, 4)};
        table->key_count += !PQgetisnull(rows, i, 5);
    }
    return db_keep(touched->arena, TAKE(rows), err);
}

static bool search_table(struct touched *touched, const PGresult *rows, int row, struct error *err)
{
    struct touched_table table = {
        db_text(rows, row, OID),
        db_text(rows, row, SCHEMA),
        db_text(rows, row, NAME),
        db_text(rows, row, SOURCE),
        .inserted = db_int(rows, row, INSERTS),
        .updated = db_int(rows, row, UPDATES),
        .deleted = db_int(rows, row, DELETES),
    };
    const int64_t pages = db_int(rows, row, PAGES);
    CLEANUP(PQclearp) PGresult *places = NULL;
    if ((pages > SMALL_PAGES &&
         !DB_QUERY(touched->writer, &places, err, likely_places, PQgetvalue(rows, row, PARTS))) ||
        !load_columns(touched, &table, err))
        return false;
    const char *likely = places ? PQgetvalue(places, 0, 0) : NULL;
    CLEANUP(search_release)
    struct search old = {touched,
                         &table,
                         db_text(rows, row, BOUNDS),
                         touched->witness,
                         touched->writer,
                         table.updated + table.deleted,
                         &table.old,
                         NULL};
    if (!find_old(&old, likely, pages, err))
        return false;
    CLEANUP(search_release)
    struct search new = {touched,          &table,
                         old.bounds,       touched->writer,
                         touched->witness, MIN(table.updated, table.old.count) + table.inserted,
                         &table.new,       NULL};
    if (!find_new(&new, likely, err) || !settle_counts(&table, db_bool(rows, row, HIDES_ROWS), err))
        return false;
    if (!table.old.count && !table.new.count)
        return true;
    if (!ARENA_PUSH(touched->arena, touched->tables, touched->count, err))
        return false;
    touched->tables[touched->count - 1] = table;
    return db_keep(touched->arena, TAKE(old.result), err) &&
           db_keep(touched->arena, TAKE(new.result), err);
}

static bool check_tables(const PGresult *rows, struct error *err)
{
    int64_t total = 0;
    for (int row = 0; row < PQntuples(rows); row++) {
        if (db_bool(rows, row, IS_BUILT_IN))
            return fail(err, ERR_INVALID,
                        "A trigger or a function changes more than rows (it writes to %s), so its "
                        "effect cannot be shown.",
                        PQgetvalue(rows, row, NAME));
        if (!db_bool(rows, row, IS_READABLE))
            return fail(err, ERR_INVALID,
                        "It changes rows of %s.%s, which cannot be shown; an operator has to grant "
                        "the tool's role SELECT on that table.",
                        PQgetvalue(rows, row, SCHEMA), PQgetvalue(rows, row, NAME));
        total +=
            db_int(rows, row, INSERTS) + db_int(rows, row, UPDATES) + db_int(rows, row, DELETES);
    }
    return total <= TOUCHED_MAX_ROWS ||
           fail(err, ERR_INVALID,
                "It would change %" PRId64 " rows, and at most %d can be checked at a time.", total,
                TOUCHED_MAX_ROWS);
}

bool touched_begin(struct touched *touched, struct error *err)
{
    CLEANUP(PQclearp) PGresult *rows = NULL;
    if (!DB_QUERY(touched->writer, &rows, err, counters_before))
        return false;
    touched->before = rows;
    return db_keep(touched->arena, TAKE(rows), err) &&
           db_script(touched->writer, "SAVEPOINT statement", err);
}

bool touched_find(struct touched *touched, struct error *err)
{
    /* With places to go to, the planner would still scan a table that it takes for small. */
    static const char by_place[] = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off";
    const PGresult *before = touched->before;
    CLEANUP(PQclearp) PGresult *result = NULL;
    if (!db_script(touched->writer, "SET CONSTRAINTS ALL IMMEDIATE", err) ||
        !DB_QUERY(touched->writer, &result, err, blind_spots))
        return false;
    if (!db_bool(result, 0, 0))
        return fail(err, ERR_INVALID, "Its rows cannot be found, since track_counts is off.");
    if (!PQgetisnull(result, 0, 1))
        return fail(err, ERR_INVALID, "It writes to the foreign table %s, which cannot be tried.",
                    PQgetvalue(result, 0, 1));
    if (!DB_QUERY(touched->writer, &result, err, changed_tables, db_text(before, 0, 0).ptr,
                  db_text(before, 0, 1).ptr, db_text(before, 0, 2).ptr, db_text(before, 0, 3).ptr))
        return false;
    const PGresult *rows = result;
    if (!db_keep(touched->arena, TAKE(result), err) || !check_tables(rows, err) ||
        !db_script(touched->writer, by_place, err) || !db_script(touched->witness, by_place, err))
        return false;
    for (int row = 0; row < PQntuples(rows); row++)
        if (!search_table(touched, rows, row, err))
            return false;
    return true;
}

void touched_add_columns(struct buf *out, const struct touched_table *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%st.%s", i ? ", " : "", table->columns[i].quoted.ptr);
}

bool touched_query(struct db_connection *db, const struct touched_table *table,
                   const struct version_set *set, const struct buf *start, const char *rest,
                   PGresult **out, struct error *err)
{
    CLEANUP(buf_release) struct buf query = buf_with_limit(SQL_BYTES);
    struct str sql;
    if (!buf_finish(start, &sql, err))
        return false;
    buf_printf(&query, "%s FROM %s t WHERE " TOUCHED_CONDITION "%s", sql.ptr, table->source.ptr,
               rest);
    return buf_finish(&query, &sql, err) && DB_QUERY(db, out, err, sql.ptr, set->ids, set->places);
}
