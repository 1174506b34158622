#include "warden/store/kept_output.h"
#include "common/digest.h"
#include "warden/store/sql.h"

bool kept_output_add(struct txn *txn, const struct request_row *row, const struct job_piece *piece,
                     int64_t until, struct error *err)
{
    return SQL(txn, NULL, err,
               "INSERT INTO kept_output (id, attempt, part, start, until, bytes)"
               " VALUES ($1, $2, $3, $4, from_ms($5), decode($6, 'base64')) ON CONFLICT DO NOTHING",
               row->id, SQL_INT(row->attempt), piece->part, SQL_INT(piece->offset), SQL_INT(until),
               piece->base64);
}

bool kept_output_read(struct txn *txn, const struct request_row *row, struct str part, int64_t from,
                      int64_t to, struct buf *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT encode(substr(bytes, ($4::bigint - start + 1)::integer,"
             "  ($5::bigint - $4)::integer), 'base64')"
             " FROM kept_output WHERE id = $1 AND attempt = $2 AND part = $3 AND until > now()"
             " AND start + length(bytes) > $4 AND start < $5 ORDER BY start",
             row->id, SQL_INT(row->attempt), part, SQL_INT(from), SQL_INT(to)))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        if (!digest_decode_base64(sql_text(&rows, i, 0), out))
            return fail(err, ERR_RETRY, "cannot decode the output that was kept");
    return true;
}

bool kept_output_drop_expired(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM kept_output WHERE until <= now()");
}

bool kept_output_drop_erased(struct txn *txn, int64_t erasure, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM kept_output WHERE id IN (SELECT id FROM requests WHERE erased = $1)",
               SQL_INT(erasure));
}
