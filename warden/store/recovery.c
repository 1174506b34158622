#include "warden/store/recovery.h"
#include "warden/store/sql.h"

bool recovery_is_under_way(struct txn *txn, bool *is, struct error *err)
{
    return SQL_ANY(txn, is, err, "SELECT FROM recovery");
}

/* A result's own status is the first in its text. */
bool recovery_begin(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err, "INSERT INTO recovery DEFAULT VALUES") &&
           SQL(txn, NULL, err,
               "DELETE FROM outbox WHERE topic LIKE 'jobs.%' OR topic LIKE 'results.%'"
               " AND starts_with(split_part(payload, '\"status\":', 2), '\"pending\"')");
}

bool recovery_end(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM recovery");
}

bool recovery_list_open(struct txn *txn, struct str_list *ids, struct error *err)
{
    struct rows rows = {0};
    return SQL(txn, &rows, err,
               "SELECT string_agg(id, ',') FROM"
               " (SELECT id FROM requests WHERE " SQL_REQUEST_IS_OPEN " LIMIT 100) open") &&
           sql_split(txn, sql_text(&rows, 0, 0), ids, err);
}

bool recovery_set_fingerprint(struct txn *txn, const struct request_row *row, struct error *err)
{
    return SQL_OFTEN(txn, NULL, err,
                     "UPDATE requests SET fingerprint = $2 WHERE id = $1 AND pruned IS NULL"
                     " AND erased IS NULL",
                     row->id, row->fingerprint);
}

bool recovery_each_gap(struct txn *txn, pruning_record_visitor *visit, void *context,
                       struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err, "SELECT record FROM audit_gaps ORDER BY number"))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        if (!visit(sql_text(&rows, i, 0), context, err))
            return false;
    return true;
}

bool recovery_next_gap(struct txn *txn, int64_t *number, struct error *err)
{
    return SQL_FIRST_INT(txn, number, err, "SELECT greatest(max(number), 0) + 1 FROM audit_gaps");
}

bool recovery_add_gap(struct txn *txn, int64_t number, struct str record, struct error *err)
{
    return SQL(txn, NULL, err, "INSERT INTO audit_gaps VALUES ($1, $2)", SQL_INT(number), record);
}
