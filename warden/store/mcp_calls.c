#include "warden/store/mcp_calls.h"
#include "warden/store/sql.h"

/* The equal calls that have not been seen with a client since this one came. */
#define UNSEEN "SELECT request_id FROM mcp_calls WHERE call = $1 AND seen_at <= $2"

bool mcp_calls_join(struct txn *txn, const struct mcp_calls_arrival *arrival,
                    struct str *request_id, struct error *err)
{
    return SQL_FIRST_TEXT(
        txn, request_id, err,
        "WITH gone AS MATERIALIZED (" UNSEEN " AND (NOT held OR asked_at < $6::bigint - 5000)"
        "  ORDER BY joined_at LIMIT 1 FOR UPDATE SKIP LOCKED),"
        " joined AS (UPDATE mcp_calls SET holder = $3, held = true, joined_at = now(),"
        "  seen_at = $7, asked_at = NULL"
        "  WHERE agent = $4 AND request_id IN (TABLE gone) RETURNING request_id),"
        " asked AS (UPDATE mcp_calls SET asked_at = $6 WHERE agent = $4 AND request_id IN (" UNSEEN
        "  AND held AND asked_at IS NULL AND NOT EXISTS (TABLE gone) FOR UPDATE SKIP LOCKED)),"
        " added AS (INSERT INTO mcp_calls (call, holder, agent, request_id, held, seen_at)"
        "  SELECT $1, $3, $4, $5, true, $7 WHERE NOT EXISTS (" UNSEEN ") RETURNING request_id)"
        " TABLE joined UNION ALL TABLE added",
        arrival->call, SQL_INT(arrival->is_connected ? arrival->at : INT64_MAX), arrival->holder,
        arrival->agent, *request_id, SQL_INT(txn->now),
        SQL_INT(arrival->is_connected ? txn->now : 0));
}

bool mcp_calls_rejoin(struct txn *txn, struct str agent, struct str request_id, struct str holder,
                      struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE mcp_calls SET holder = $3, held = true, joined_at = now(), seen_at = $4,"
               " asked_at = NULL WHERE agent = $1 AND request_id = $2",
               agent, request_id, holder, SQL_INT(txn->now));
}

bool mcp_calls_confirm(struct txn *txn, struct str holder, struct str request_id, struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE mcp_calls SET seen_at = $3, asked_at = NULL"
               " WHERE holder = $1 AND request_id = $2 AND asked_at IS NOT NULL",
               holder, request_id, SQL_INT(txn->now));
}

bool mcp_calls_leave(struct txn *txn, struct str holder, struct str request_id, bool is_connected,
                     struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE mcp_calls SET held = false, seen_at = greatest(seen_at, $3)"
               " WHERE holder = $1 AND request_id = $2",
               holder, request_id, SQL_INT(is_connected ? txn->now : 0));
}

bool mcp_calls_take(struct txn *txn, struct str holder, struct str wanted, struct str ticket,
                    struct str *request_id, struct error *err)
{
    return SQL_FIRST_TEXT(
        txn, request_id, err,
        "UPDATE mcp_calls SET holder = $3, held = true, asked_at = NULL"
        " WHERE holder = $1 AND request_id = (SELECT request_id FROM mcp_calls"
        " WHERE holder = $1 AND $2 IN ('', request_id) ORDER BY joined_at DESC LIMIT 1)"
        " RETURNING request_id",
        holder, wanted, ticket);
}

bool mcp_calls_end(struct txn *txn, struct str ticket, struct error *err)
{
    return SQL(txn, NULL, err, "DELETE FROM mcp_calls WHERE holder = $1", ticket);
}

bool mcp_calls_keep(struct txn *txn, struct str ticket, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE mcp_calls SET held = false WHERE holder = $1", ticket);
}

bool mcp_calls_drop_forgotten(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM mcp_calls c WHERE joined_at < now() - interval '1 day' AND NOT EXISTS"
               " (SELECT FROM requests WHERE agent = c.agent AND request_id = c.request_id"
               " AND " SQL_REQUEST_IS_OWN " AND (" SQL_REQUEST_IS_OPEN
               " OR changed_at > now() - interval '1 day'))");
}
