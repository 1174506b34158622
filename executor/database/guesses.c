#include "executor/database/guesses.h"

#include "executor/database/definition.h"

#define LIST_BYTES (16 * MIB)

/* Whether a stored expression has the column `s.num`, or the whole row. */
#define HAS_COLUMN(tree) tree " ~ (':varattno (0|' || s.num || ') ')"
#define DEPENDS_ON_TABLE(class) \
    "classid = '" class "'::regclass AND refclassid = 'pg_class'::regclass"

// clang-format off
/* $1 has the writes, $2 the masks and $3 the trusted names. A delete writes every column.
 * A *test* is what looks at columns, and its sort says which writes it can answer. A partition's
 * copy of one goes by its parent's name. */
static const char first_answering_test[] =
    "WITH RECURSIVE written(rel, num, name, verb) AS ("
    " SELECT attrelid, attnum, attname, w->>3"
    " FROM json_array_elements($1) w, pg_class c, pg_namespace n, pg_attribute"
    " WHERE relname = (w->>1)::name AND n.oid = relnamespace AND attrelid = c.oid AND attnum > 0"
    "  AND CASE w->>0 WHEN '' THEN pg_table_is_visible(c.oid) ELSE nspname = (w->>0)::name END"
    "  AND (w->>2)::name IN ('', attname)"
    " UNION SELECT attrelid, attnum, attname, next.verb FROM written s, LATERAL ("
    "  SELECT CASE s.rel WHEN inhrelid THEN inhparent ELSE inhrelid END, NULL::int2[], s.name, s.verb"
    "  FROM pg_inherits WHERE s.rel IN (inhrelid, inhparent)"
    "  UNION ALL SELECT adrelid, ARRAY[adnum], NULL, s.verb FROM pg_attrdef"
    "  WHERE adrelid = s.rel AND " HAS_COLUMN("adbin")
    "  UNION ALL SELECT refobjid, CASE WHEN refobjsubid > 0 AND s.verb <> 'delete'"
    "   THEN ARRAY[refobjsubid::int2] END, NULL, s.verb FROM pg_rewrite r, pg_depend"
    "  WHERE ev_class = s.rel AND ev_type = '1' AND objid = r.oid AND " DEPENDS_ON_TABLE("pg_rewrite")
    "  UNION ALL SELECT conrelid, NULL, NULL, s.verb FROM pg_constraint"
    "  WHERE confrelid = s.rel AND s.verb = 'delete' AND confdeltype = 'c'"
    "  UNION ALL SELECT conrelid, conkey, NULL, 'update' FROM pg_constraint"
    "  WHERE confrelid = s.rel AND s.num = ANY(confkey) AND CASE s.verb"
    "   WHEN 'delete' THEN confdeltype IN ('n', 'd') WHEN 'update' THEN confupdtype IN ('c', 'n', 'd') END"
    " ) next(rel, nums, name, verb), pg_attribute"
    " WHERE attrelid = next.rel AND attnum > 0"
    "  AND coalesce(attnum = ANY(nums), attname = next.name, true)),"

    " tested AS (SELECT s.*, test.* FROM ("
    "  SELECT rel, num, verb FROM written"
    "  UNION ALL SELECT attrelid, attnum, 'masked' FROM json_array_elements($2) m, pg_attribute"
    "  WHERE attrelid = (m->>0)::oid AND attname = (m->>1)::name) s, LATERAL ("
    "  SELECT 'index', oid, relname, CASE WHEN indisunique OR indisexclusion THEN 'across rows'"
    "   WHEN indexprs IS NULL AND indpred IS NULL THEN 'stored' ELSE 'computed' END"
    "  FROM pg_index, pg_class WHERE indrelid = s.rel AND oid = indexrelid AND NOT relispartition"
    "   AND (s.num = ANY(indkey) OR " HAS_COLUMN("concat(indexprs, indpred)") ")"
    "  UNION ALL SELECT 'constraint', oid, conname, 'in a row' FROM pg_constraint"
    "  WHERE conrelid = s.rel AND contype IN ('c', 'f') AND conparentid = 0"
    "   AND conkey && ARRAY[0::int2, s.num]"
    "  UNION ALL SELECT 'constraint', oid, conname, 'referenced' FROM pg_constraint"
    "  WHERE confrelid = s.rel AND conparentid = 0 AND s.num = ANY(confkey)"
    "  UNION ALL SELECT 'generated column', d.oid, attname, 'in a row' FROM pg_attrdef d, pg_attribute"
    "  WHERE adrelid = s.rel AND attrelid = adrelid AND attnum = adnum AND " HAS_COLUMN("adbin")
    "  UNION ALL SELECT 'policy', p.oid, polname, 'across rows' FROM pg_depend, pg_policy p"
    "  WHERE refobjid = s.rel AND refobjsubid = s.num AND objid = p.oid AND " DEPENDS_ON_TABLE("pg_policy")
    "  UNION ALL SELECT 'view', oid, relname, 'view' FROM pg_class WHERE oid = s.rel AND relkind = 'v'"
    "  UNION ALL SELECT 'view', ev_class, NULL, 'view' FROM pg_depend, pg_rewrite r"
    "  WHERE s.verb = 'masked' AND refobjid = s.rel AND refobjsubid IN (0, s.num) AND objid = r.oid"
    "   AND " DEPENDS_ON_TABLE("pg_rewrite")
    " ) test(noun, id, name, sort))"

    " SELECT w.noun, w.name, relname FROM tested w, tested m, pg_class c, pg_namespace n"
    " WHERE w.verb <> 'masked' AND m.verb = 'masked' AND (w.noun, w.id) = (m.noun, m.id)"
    " AND c.oid = w.rel AND n.oid = relnamespace"
    " AND NOT $3::text[] && ARRAY[w.name, nspname || '.' || w.name]::text[] AND CASE w.sort"
    "  WHEN 'across rows' THEN w.verb <> 'delete'"
    "  WHEN 'referenced' THEN w.verb <> 'insert'"
    "  WHEN 'in a row' THEN CASE m.sort WHEN 'referenced' THEN w.verb <> 'delete'"
    "   ELSE w.verb = 'update' AND w.num <> m.num END"
    /* The server's counters tell whether an update has left an indexed value as it was. */
    "  WHEN 'stored' THEN w.verb = 'update' AND w.num = m.num"
    "  WHEN 'computed' THEN w.verb = 'update'"
    "  ELSE true END"
    " ORDER BY w.name, relname LIMIT 1";
// clang-format on

static void put_row(struct buf *out, const struct str *fields, size_t count)
{
    json_put_strings(out, NULL, (struct str_list){fields, count});
}

static bool list_writes(struct arena *arena, struct column_writes writes, struct str *out,
                        struct error *err)
{
    CLEANUP(buf_release) struct buf list = buf_with_limit(LIST_BYTES);
    json_open(&list, NULL, '[');
    for (const struct column_write *w = writes.items; w < writes.items + writes.count; w++)
        put_row(&list, (struct str[]){w->table.schema, w->table.name, w->column, w->verb}, 4);
    json_close(&list, ']');
    return arena_copy_buf(arena, &list, out, err);
}

static bool list_masks(const struct masks *masks, struct str *out, struct error *err)
{
    CLEANUP(buf_release) struct buf list = buf_with_limit(LIST_BYTES);
    json_open(&list, NULL, '[');
    for (size_t i = 0; i < masks->count; i++)
        put_row(&list, (struct str[]){masks->items[i].table, masks->items[i].column}, 2);
    json_close(&list, ']');
    return arena_copy_buf(masks->arena, &list, out, err);
}

static bool list_trusted(struct arena *arena, const struct json *trusted, struct str *out,
                         struct error *err)
{
    struct name_list names = {0};
    JSON_EACH (name, trusted)
        if (!name_list_add(arena, &names, name->text, err))
            return false;
    return db_array(arena, (struct str_list){names.items, names.count}, out, err);
}

bool guesses_check(const struct masks *masks, struct column_writes writes,
                   const struct json *trusted, struct error *err)
{
    CLEANUP(PQclearp) PGresult *found = NULL;
    struct str written, masked, names;
    /* The planner takes the query for a huge one, and would compile it for seconds. */
    if (!db_script(masks->db, "SET LOCAL jit = off", err) ||
        !list_writes(masks->arena, writes, &written, err) || !list_masks(masks, &masked, err) ||
        !list_trusted(masks->arena, trusted, &names, err) ||
        !DB_QUERY(masks->db, &found, err, first_answering_test, written.ptr, masked.ptr, names.ptr))
        return false;
    return PQntuples(found) == 0 ||
           fail(err, ERR_INVALID,
                "What it writes to %s could test a guess at a masked column, through the %s %s. "
                "Name the table itself and only the columns that have to change, or ask an "
                "operator to list %s under database.trust.",
                PQgetvalue(found, 0, 2), PQgetvalue(found, 0, 0), PQgetvalue(found, 0, 1),
                PQgetvalue(found, 0, 1));
}
