#include "warden/store/form_replies.h"
#include "warden/store/sql.h"

bool form_replies_claim(struct txn *txn, struct str name, int64_t life_ms, bool *is_ours,
                        struct error *err)
{
    return SQL_ANY(txn, is_ours, err,
                   "INSERT INTO form_replies AS old (name, ends_at) VALUES ($1, from_ms($2))"
                   " ON CONFLICT (name) DO UPDATE SET sealed = '', ends_at = excluded.ends_at"
                   " WHERE old.ends_at <= now()",
                   name, SQL_INT(txn->now + life_ms));
}

bool form_replies_get(struct txn *txn, struct str name, struct str *sealed, struct error *err)
{
    return SQL_FIRST_TEXT(txn, sealed, err,
                          "SELECT sealed FROM form_replies WHERE name = $1 AND ends_at > now()",
                          name);
}

bool form_replies_put(struct txn *txn, struct str name, struct str sealed, int64_t life_ms,
                      struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE form_replies SET sealed = $2, ends_at = from_ms($3) WHERE name = $1 AND "
               "sealed = ''",
               name, sealed, SQL_INT(txn->now + life_ms));
}

bool form_replies_drop_ended(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM form_replies WHERE name IN (SELECT name FROM form_replies"
               " WHERE ends_at <= now() FOR UPDATE SKIP LOCKED)");
}
