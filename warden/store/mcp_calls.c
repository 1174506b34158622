#include "warden/store/mcp_calls.h"
#include "warden/store/sql.h"

static struct str first_text(const struct rows *rows)
{
    return rows->count ? sql_text(rows, 0, 0) : (struct str){0};
}

bool mcp_calls_join(struct txn *txn, struct str call, struct str holder, struct str agent,
                    struct str *request_id, struct error *err)
{
    struct rows rows = {0};
    const bool ok = SQL(txn, &rows, err,
                        "INSERT INTO mcp_calls AS c (call, holder, agent, request_id)"
                        " VALUES ($1, $2, $3, $4) ON CONFLICT (call) DO UPDATE"
                        " SET holder = $2, joined_at = now() WHERE c.busy_until <= now()"
                        " RETURNING request_id",
                        call, holder, agent, *request_id);
    *request_id = first_text(&rows);
    return ok;
}

bool mcp_calls_rejoin(struct txn *txn, struct str agent, struct str request_id, struct str holder,
                      struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE mcp_calls SET holder = $3, joined_at = now()"
               " WHERE agent = $1 AND request_id = $2 AND busy_until <= now()",
               agent, request_id, holder);
}

bool mcp_calls_take(struct txn *txn, struct str holder, struct str wanted, struct str ticket,
                    struct str *request_id, struct error *err)
{
    struct rows rows = {0};
    const bool ok =
        SQL(txn, &rows, err,
            "UPDATE mcp_calls SET holder = $3, busy_until = now() + interval '5 s'"
            " WHERE holder = $1 AND call = (SELECT call FROM mcp_calls"
            " WHERE holder = $1 AND $2 IN ('', request_id) ORDER BY joined_at DESC LIMIT 1)"
            " RETURNING request_id",
            holder, wanted, ticket);
    *request_id = first_text(&rows);
    return ok;
}

bool mcp_calls_end(struct txn *txn, struct str ticket, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM mcp_calls WHERE holder = $1", ticket);
}

bool mcp_calls_keep(struct txn *txn, struct str ticket, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE mcp_calls SET busy_until = DEFAULT WHERE holder = $1",
               ticket);
}

bool mcp_calls_drop_forgotten(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM mcp_calls c WHERE joined_at < now() - interval '1 day' AND NOT EXISTS"
               " (SELECT FROM requests WHERE agent = c.agent AND request_id = c.request_id"
               " AND " SQL_REQUEST_IS_OWN " AND (" SQL_REQUEST_IS_OPEN
               " OR changed_at > now() - interval '1 day'))");
}
