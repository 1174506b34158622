#include "warden/store/approvals.h"
#include "warden/store/sql.h"

bool approvals_add(struct txn *txn, struct str prompt, const struct approval *approval,
                   struct error *err)
{
    return SQL(txn, NULL, err,
               "INSERT INTO approvals (prompt, account, on_web, signin_age_ms)"
               " VALUES ($1, $2, $3, nullif($4::bigint, 0))"
               " ON CONFLICT (prompt, account) DO UPDATE SET is_void = false,"
               " on_web = $3 OR approvals.on_web AND NOT approvals.is_void,"
               " signin_age_ms = least(excluded.signin_age_ms,"
               "  CASE WHEN NOT approvals.is_void THEN approvals.signin_age_ms END)",
               prompt, approval->account, SQL_BOOL(approval->on_web),
               SQL_INT(approval->signin_age_ms));
}

bool approvals_void(struct txn *txn, struct str prompt, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE approvals SET is_void = true WHERE prompt = $1", prompt);
}

bool approvals_of(struct txn *txn, struct str prompt, struct approvals *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT account, on_web, coalesce(signin_age_ms, 0), counted_for FROM approvals"
             " WHERE prompt = $1 AND NOT is_void ORDER BY approved_at",
             prompt))
        return false;
    *out = (struct approvals){ARENA_NEW(&txn->arena, struct approval, rows.count, err), rows.count};
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct approval){sql_text(&rows, i, 0), sql_bool(&rows, i, 1),
                                          sql_int(&rows, i, 2), sql_text(&rows, i, 3)};
    return out->items;
}

bool approvals_note_rules(struct txn *txn, struct str prompt, struct str account,
                          struct str_list rules, struct error *err)
{
    struct str joined = {0};
    return sql_join(txn, rules, &joined, err) &&
           SQL(txn, NULL, err,
               "UPDATE approvals SET counted_for = $3 WHERE prompt = $1 AND account = $2", prompt,
               account, joined);
}

bool approvals_ask_recount(struct txn *txn, struct str account, struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE approvals SET needs_recount = true WHERE account = $1"
               " AND prompt IN (SELECT prompt FROM requests WHERE " SQL_REQUEST_WAITS ")",
               account);
}

bool approvals_find_recount(struct txn *txn, struct str_list except, struct str *id,
                            struct error *err)
{
    struct str joined = {0};
    return sql_join(txn, except, &joined, err) &&
           SQL_FIRST_TEXT(
               txn, id, err,
               /* OFFSET keeps Postgres from starting at the requests that wait, who may be many. */
               "SELECT id FROM approvals a, LATERAL (SELECT id FROM requests"
               " WHERE prompt = a.prompt AND " SQL_REQUEST_WAITS " OFFSET 0) AS waiting"
               " WHERE needs_recount AND id <> ALL (string_to_array($1, ',')) LIMIT 1",
               joined);
}

bool approvals_end_recount(struct txn *txn, struct str prompt, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE approvals SET needs_recount = false WHERE prompt = $1",
               prompt);
}
