#include "warden/store/session_tasks.h"
#include "warden/store/sql.h"

/* Each prompt of the session, with the bytes from its start to the end of the task. */
#define PROMPTS                                                                          \
    "(SELECT id, text, sum(octet_length(text) + 2) OVER (ORDER BY id DESC) - 2 AS bytes" \
    " FROM session_tasks WHERE agent = $1 AND session_id = $2 AND expires_at > now()) AS its"

bool session_tasks_get(struct txn *txn, const struct state_owner *owner, struct str *out,
                       struct error *err)
{
    struct rows rows = {0};
    *out = STR("");
    if (!owner->is_tied)
        return true;
    if (!SQL_OFTEN(txn, &rows, err,
                   "SELECT string_agg(text, E'\\n\\n' ORDER BY id) FROM " PROMPTS
                   " WHERE bytes <= $3",
                   owner->agent, owner->session, SQL_INT(TASK_MAX_BYTES)))
        return false;
    *out = sql_text(&rows, 0, 0);
    return true;
}

bool session_tasks_add(struct txn *txn, struct str agent, struct str session, struct str text,
                       bool *added, struct error *err)
{
    return SQL_ANY(txn, added, err,
                   "INSERT INTO session_tasks (agent, session_id, text, at, expires_at)"
                   " SELECT $1, $2, $3, from_ms($4), max(expires_at) FROM tokens"
                   " WHERE kind IN ('agent', 'cell') AND subject = $1 AND session_id = $2"
                   " AND session_id <> '' HAVING max(expires_at) > now()",
                   agent, session, text, SQL_INT(txn->now)) &&
           SQL(txn, NULL, err,
               "DELETE FROM session_tasks WHERE id IN (SELECT id FROM " PROMPTS
               " WHERE bytes > $3)",
               agent, session, SQL_INT(TASK_MAX_BYTES));
}

bool session_tasks_end(struct txn *txn, struct str agent, struct str session, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM session_tasks WHERE agent = $1 AND $2 IN ('', session_id)", agent,
               session);
}

bool session_tasks_drop_expired(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM session_tasks WHERE expires_at <= now()");
}
