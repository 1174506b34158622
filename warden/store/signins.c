#include "warden/store/signins.h"
#include "common/digest.h"
#include "warden/store/sql.h"

bool signins_count(struct txn *txn, struct str name, int64_t window_ms, struct signin_window *out,
                   struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "INSERT INTO signin_attempts AS old VALUES ($1, 1, from_ms($2))"
             " ON CONFLICT (name_digest) DO UPDATE SET"
             " count = CASE WHEN old.ends_at > now() THEN old.count + 1 ELSE 1 END,"
             " ends_at = CASE WHEN old.ends_at > now() THEN old.ends_at ELSE excluded.ends_at END"
             " RETURNING count, to_ms(ends_at)",
             str_from(digest_of(name).hex), SQL_INT(txn->now + window_ms)))
        return false;
    *out = (struct signin_window){sql_int(&rows, 0, 0), sql_int(&rows, 0, 1)};
    return true;
}

bool signins_has(struct txn *txn, struct str name, bool *out, struct error *err)
{
    return SQL_ANY(txn, out, err,
                   "SELECT FROM signin_attempts WHERE name_digest = $1 AND ends_at > now()",
                   str_from(digest_of(name).hex));
}

bool signins_take_back(struct txn *txn, struct str name, struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE signin_attempts SET count = count - 1 WHERE name_digest = $1 AND count > 0",
               str_from(digest_of(name).hex));
}

bool signins_forget(struct txn *txn, struct str name, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM signin_attempts WHERE name_digest = $1",
               str_from(digest_of(name).hex));
}

bool signins_drop_ended(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM signin_attempts WHERE name_digest IN (SELECT name_digest"
               " FROM signin_attempts WHERE ends_at <= now() FOR UPDATE SKIP LOCKED)");
}
