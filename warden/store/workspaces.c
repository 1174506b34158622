#include "warden/store/workspaces.h"
#include "warden/store/sql.h"

bool workspaces_place(struct txn *txn, struct str agent, struct str session, struct str folder,
                      int64_t until, bool *here, struct error *err)
{
    return SQL_ANY(txn, here, err,
                   "INSERT INTO workspaces AS old (agent, session_id, folder, expires_at) "
                   "VALUES ($1, $2, $3, from_ms($4)) ON CONFLICT (agent, session_id) "
                   "DO UPDATE SET folder = excluded.folder, "
                   "expires_at = greatest(old.expires_at, excluded.expires_at) "
                   "WHERE old.folder = excluded.folder OR old.expires_at <= now()",
                   agent, session, folder, SQL_INT(until));
}

bool workspaces_drop_expired(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM workspaces WHERE expires_at <= now()");
}
