#include "warden/store/job_output.h"
#include "warden/store/sql.h"

#define IS_CURRENT "r.id = o.id AND r.attempt = o.attempt AND r.status = 'running'"

bool job_output_set(struct txn *txn, struct str id, int64_t attempt, const struct json *printed,
                    struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(MIB);
    struct str text;
    json_put_value(&json, NULL, printed);
    return buf_finish(&json, &text, err) &&
           SQL(txn, NULL, err,
               "INSERT INTO job_output (id, attempt, printed) VALUES ($1, $2, $3) ON CONFLICT (id) "
               "DO UPDATE SET attempt = excluded.attempt, printed = excluded.printed",
               id, SQL_INT(attempt), text);
}

bool job_output_get(struct txn *txn, struct str id, const struct json **printed, struct error *err)
{
    struct str text;
    *printed = NULL;
    return SQL_FIRST_TEXT(
               txn, &text, err,
               "SELECT printed FROM job_output o, requests r WHERE o.id = $1 AND " IS_CURRENT,
               id) &&
           (!text.len || json_parse(&txn->arena, text, JSON_MESSAGE_DEPTH, printed, err));
}

bool job_output_drop_ended(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM job_output o WHERE NOT EXISTS (SELECT FROM requests r WHERE " IS_CURRENT
               ")");
}
