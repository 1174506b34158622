#include "warden/store/executors.h"
#include "warden/store/sql.h"

#define SELECT_EXECUTORS                                              \
    "SELECT public_key, name, array_to_string(pools, ','), revoked, " \
    "array_to_string(levels, ',') FROM executors "

static bool read_executors(struct txn *txn, const struct rows *rows, struct executor_list *out,
                           struct error *err)
{
    *out = (struct executor_list){ARENA_NEW(&txn->arena, struct executor, rows->count, err),
                                  rows->count};
    for (size_t i = 0; out->items && i < rows->count; i++) {
        struct executor *executor = &out->items[i];
        executor->public_key = sql_text(rows, i, 0);
        executor->name = sql_text(rows, i, 1);
        executor->revoked = sql_bool(rows, i, 3);
        if (!sql_split(txn, sql_text(rows, i, 2), &executor->pools, err) ||
            !sql_split(txn, sql_text(rows, i, 4), &executor->levels, err))
            return false;
    }
    return out->items;
}

bool executors_get(struct txn *txn, struct str public_key, struct executor **out, struct error *err)
{
    *out = NULL;
    if (!str_is_name(public_key, ":+/=", 128))
        return true;
    struct rows rows;
    struct executor_list found;
    if (!SQL_OFTEN(txn, &rows, err, SELECT_EXECUTORS "WHERE public_key = $1", public_key) ||
        !read_executors(txn, &rows, &found, err))
        return false;
    *out = found.count ? found.items : NULL;
    return true;
}

bool executors_list(struct txn *txn, struct executor_list *out, struct error *err)
{
    struct rows rows;
    return SQL(txn, &rows, err, SELECT_EXECUTORS "ORDER BY name, enrolled_at") &&
           read_executors(txn, &rows, out, err);
}

bool executors_enrol(struct txn *txn, const struct executor *executor, bool *changed,
                     struct error *err)
{
    struct str pools;
    struct executor *now = NULL;
    if (!sql_join(txn, executor->pools, &pools, err) ||
        !SQL_ANY(
            txn, changed, err,
            "INSERT INTO executors AS old (public_key, name, pools) "
            "VALUES ($1, $2, string_to_array($3, ',')) "
            "ON CONFLICT (public_key) DO UPDATE SET pools = excluded.pools "
            "WHERE old.name = excluded.name AND NOT old.revoked AND old.pools <> excluded.pools",
            executor->public_key, executor->name, pools) ||
        !executors_get(txn, executor->public_key, &now, err))
        return false;
    if (!now || now->revoked)
        return fail(err, ERR_INVALID,
                    "this key was revoked, and stays so; make another with `warden keygen`");
    if (!str_equal(now->name, executor->name))
        return fail(err, ERR_INVALID, "this key is enrolled as %.*s", STR_ARG(now->name));
    return true;
}

bool executors_set_levels(struct txn *txn, struct str public_key, struct str_list levels,
                          int64_t said_at, struct error *err)
{
    struct str joined;
    return sql_join(txn, levels, &joined, err) &&
           SQL(txn, NULL, err,
               "UPDATE executors SET levels = string_to_array($2, ','), levels_at = $3 "
               "WHERE public_key = $1 AND levels_at < $3",
               public_key, joined, SQL_INT(said_at));
}

bool executors_revoke(struct txn *txn, struct str public_key, bool *changed, struct error *err)
{
    return SQL_ANY(txn, changed, err,
                   "UPDATE executors SET revoked = true WHERE public_key = $1 AND NOT revoked",
                   public_key);
}
