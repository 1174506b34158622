#include "executor/database/masks.h"

/* $1 schema, $2 table, $3 column. The first two may be empty. */
static const char masked_columns[] =
    "WITH RECURSIVE named(rel, name) AS ("
    " SELECT attrelid, attname FROM pg_class c, pg_namespace n, pg_attribute"
    " WHERE n.oid = relnamespace AND attrelid = c.oid AND c.oid >= " DB_FIRST_USER_OID
    " AND relkind IN ('r', 'p', 'v', 'm', 'f') AND attnum > 0"
    " AND ($1 = '' OR nspname IN ($1::name, lower($1)::name))"
    " AND ($2 = '' OR relname IN ($2::name, lower($2)::name)) AND lower(attname) = lower($3)"
    " UNION SELECT CASE rel WHEN inhrelid THEN inhparent ELSE inhrelid END, name"
    " FROM named, pg_inherits WHERE rel IN (inhrelid, inhparent))"
    " SELECT * FROM named"
    " UNION SELECT rel, attname FROM named, pg_attribute, pg_attrdef"
    " WHERE attrelid = rel AND attgenerated <> '' AND adrelid = rel AND adnum = attnum"
    " AND strpos(pg_get_expr(adbin, adrelid), quote_ident(name)) > 0";

/* Not by to_regclass(), which needs rights on a schema that only a view reads. */
static const char table_columns[] =
    "SELECT c.oid, attname, CASE WHEN attnum = 1 AND relkind IN ('v', 'm')"
    " AND c.oid >= " DB_FIRST_USER_OID " THEN pg_get_viewdef(c.oid) END"
    " FROM pg_class c, pg_namespace n, pg_attribute"
    " WHERE relname = $2 AND n.oid = relnamespace AND attrelid = c.oid"
    " AND attnum > 0 AND NOT attisdropped"
    " AND CASE $1::name WHEN '' THEN pg_table_is_visible(c.oid) ELSE nspname = $1 END"
    " ORDER BY attnum";

static bool add_named(struct masks *masks, struct str name, struct error *err)
{
    struct str words[] = {STR(""), STR(""), STR("")}, rest = name;
    const size_t dots = str_count(name, STR("."));
    for (size_t i = dots < 2 ? 2 - dots : 0; i < ARRAY_LEN(words); i++) {
        str_cut(rest, '.', &words[i], &rest);
        if (!arena_copy(masks->arena, words[i], &words[i], err))
            return false;
    }
    CLEANUP(PQclearp) PGresult *rows = NULL;
    if (!DB_QUERY(masks->db, &rows, err, masked_columns, words[0].ptr, words[1].ptr, words[2].ptr))
        return false;
    for (int i = 0; i < PQntuples(rows); i++) {
        struct mask *mask = ARENA_PUSH(masks->arena, masks->items, masks->count, err);
        if (!mask)
            return false;
        *mask = (struct mask){db_text(rows, i, 0), db_text(rows, i, 1)};
    }
    if (PQntuples(rows) == 0)
        return fail(err, ERR_INVALID,
                    "The tool masks the column %.*s, which the database does not have; an operator "
                    "has to mend database.mask.",
                    STR_ARG(name));
    return db_keep(masks->arena, TAKE(rows), err);
}

bool masks_load(struct db_connection *db, struct arena *arena, const struct json *names,
                struct masks *out, struct error *err)
{
    *out = (struct masks){.db = db, .arena = arena};
    JSON_EACH (name, names)
        if (!add_named(out, name->text, err))
            return false;
    return true;
}

bool masks_cover(const struct masks *masks, struct str table, struct str column)
{
    for (size_t i = 0; i < masks->count; i++)
        if (str_equal(masks->items[i].table, table) &&
            (!column.len || str_equal(masks->items[i].column, column)))
            return true;
    return false;
}

bool masks_look_up(void *context, struct sql_name table, struct columns *out, struct str *view,
                   struct error *err)
{
    const struct masks *masks = context;
    CLEANUP(PQclearp) PGresult *rows = NULL;
    if (!DB_QUERY(masks->db, &rows, err, table_columns, table.schema.ptr ?: "", table.name.ptr))
        return false;
    *out = (struct columns){0};
    *view = PQntuples(rows) ? db_text(rows, 0, 2) : (struct str){0};
    for (int i = 0; i < PQntuples(rows); i++) {
        struct column *column = ARENA_PUSH(masks->arena, out->items, out->count, err);
        if (!column)
            return false;
        column->name = db_text(rows, i, 1);
        column->is_masked = masks_cover(masks, db_text(rows, i, 0), column->name);
    }
    return db_keep(masks->arena, TAKE(rows), err);
}
