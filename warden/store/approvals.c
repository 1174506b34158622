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
             "SELECT account, on_web, coalesce(signin_age_ms, 0) FROM approvals"
             " WHERE prompt = $1 AND NOT is_void ORDER BY approved_at",
             prompt))
        return false;
    *out = (struct approvals){ARENA_NEW(&txn->arena, struct approval, rows.count, err), rows.count};
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] =
            (struct approval){sql_text(&rows, i, 0), sql_bool(&rows, i, 1), sql_int(&rows, i, 2)};
    return out->items;
}
