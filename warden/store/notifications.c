#include "warden/store/notifications.h"
#include "warden/store/connection.h"

#include <sys/param.h>

enum { LANE_LIMIT = 20000 };

bool notifications_add(struct txn *txn, const struct notification *notification, struct error *err)
{
    /* Asking once pays in a batch, and would cost a single request a round trip. */
    struct rows sinks = {0};
    if (++txn->notifications == 3) {
        if (!SQL_OFTEN(txn, &sinks, err, "SELECT FROM notice_sinks"))
            return false;
        txn->has_no_sink = sinks.count == 0;
    }
    return txn->has_no_sink ||
           SQL_OFTEN(txn, NULL, err,
                     "INSERT INTO notices (sink, kind, key, audience, lane, payload)"
                     " SELECT name, $2, $3, $4, $5, $6 FROM notice_sinks"
                     " WHERE name = ANY (string_to_array($1, ' '))",
                     notification->sink, notification->kind, notification->key,
                     notification->audience, notification->lane, notification->payload);
}

bool notifications_enrol(struct txn *txn, struct str sink, bool *is_new, struct error *err)
{
    return SQL_ANY(txn, is_new, err,
                   "INSERT INTO notice_sinks (name) VALUES ($1) ON CONFLICT DO NOTHING", sink) &&
           SQL(txn, NULL, err, "UPDATE notice_sinks SET seen_at = now() WHERE name = $1", sink);
}

bool notifications_waiting(struct txn *txn, struct request_rows *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT prompt, agent, needs FROM requests WHERE status = 'pending' ORDER BY seq"))
        return false;
    out->count = rows.count;
    out->items = ARENA_NEW(&txn->arena, struct request_row, rows.count, err);
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct request_row){.prompt = sql_text(&rows, i, 0),
                                             .agent = sql_text(&rows, i, 1),
                                             .needs = sql_text(&rows, i, 2)};
    return out->items;
}

bool notifications_retire(struct txn *txn, struct str sink, size_t *dropped, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, NULL, err,
             "DELETE FROM notice_sinks WHERE name = $1 AND seen_at < now() - interval '1 day'",
             sink) ||
        !SQL(txn, &rows, err,
             "DELETE FROM notices WHERE sink = $1"
             " AND NOT EXISTS (SELECT FROM notice_sinks WHERE name = $1)",
             sink))
        return false;
    *dropped = rows.count;
    return true;
}

bool notifications_take_turn(struct txn *txn, struct str sink, struct notification **out,
                             int64_t *failures, struct error *err)
{
    *out = NULL;
    struct rows rows = {0};
    if (!SQL(txn, &rows, err, "SELECT pg_try_advisory_xact_lock(" LOCK_SINK ")", sink))
        return false;
    if (!sql_bool(&rows, 0, 0))
        return true;
    if (!SQL(txn, &rows, err,
             "SELECT id, kind, key, audience, lane, payload, failures FROM notice_sinks s,"
             " (SELECT * FROM notices WHERE sink = $1 AND not_before <= now()"
             "  AND (kind, audience) NOT IN (SELECT kind, audience FROM notice_pauses"
             "                               WHERE sink = $1 AND ends_at > now())"
             "  ORDER BY not_before, id LIMIT 1) n"
             " WHERE s.name = $1 AND s.not_before <= now()",
             sink))
        return false;
    if (rows.count == 0)
        return true;
    if (!(*out = ARENA_NEW(&txn->arena, struct notification, 1, err)))
        return false;
    **out = (struct notification){.id = sql_text(&rows, 0, 0),
                                  .sink = sink,
                                  .kind = sql_text(&rows, 0, 1),
                                  .key = sql_text(&rows, 0, 2),
                                  .audience = sql_text(&rows, 0, 3),
                                  .lane = sql_text(&rows, 0, 4),
                                  .payload = sql_text(&rows, 0, 5)};
    *failures = sql_int(&rows, 0, 6);
    return true;
}

bool notifications_rest(struct txn *txn, const struct notification *notification, int64_t ms,
                        struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE notice_sinks SET failures = failures + 1,"
               " not_before = clock_timestamp() + $2::bigint * interval '1ms' WHERE name = $1",
               notification->sink, SQL_INT(ms)) &&
           SQL(txn, NULL, err, "UPDATE notices SET not_before = clock_timestamp() WHERE id = $1",
               notification->id);
}

bool notifications_done(struct txn *txn, struct str sink, struct str_list ids, struct error *err)
{
    struct str joined = {0};
    return sql_join(txn, ids, &joined, err) &&
           SQL(txn, NULL, err,
               "DELETE FROM notices WHERE id = ANY (string_to_array($1, ',')::bigint[])", joined) &&
           SQL(txn, NULL, err,
               "UPDATE notice_sinks SET failures = 0 WHERE name = $1 AND failures > 0", sink);
}

#define REPLACE_PAUSE                               \
    " ON CONFLICT (sink, kind, audience) DO UPDATE" \
    " SET quota = excluded.quota, ends_at = excluded.ends_at"

bool notifications_spend_quota(struct txn *txn, const struct notification *notification,
                               struct str quota, int64_t ms, struct error *err)
{
    return SQL(txn, NULL, err,
               "INSERT INTO notice_pauses (sink, kind, audience, quota, ends_at) VALUES"
               " ($1, $2, $3, $4, clock_timestamp() + $5::bigint * interval '1ms')" REPLACE_PAUSE,
               notification->sink, notification->kind, notification->audience, quota, SQL_INT(ms));
}

bool notifications_await_quota(struct txn *txn, const struct notification *notification,
                               struct str quota, bool *waits, struct error *err)
{
    return SQL_ANY(txn, waits, err,
                   "INSERT INTO notice_pauses (sink, kind, audience, quota, ends_at)"
                   " SELECT sink, $2, $3, quota, ends_at FROM notice_pauses"
                   " WHERE sink = $1 AND quota = $4 AND ends_at > now()"
                   " ORDER BY ends_at DESC LIMIT 1" REPLACE_PAUSE,
                   notification->sink, notification->kind, notification->audience, quota);
}

bool notifications_lane(struct txn *txn, const struct notification *notification, struct lane *out,
                        struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT id, key, CASE WHEN not_before > clock_timestamp() THEN to_ms(not_before) END,"
             " refusals"
             " FROM notices WHERE sink = $1 AND lane = $2 ORDER BY id LIMIT $3",
             notification->sink, notification->lane, SQL_INT(LANE_LIMIT)))
        return false;
    struct str *ids = ARENA_NEW(&txn->arena, struct str, rows.count, err);
    struct str *keys = ARENA_NEW(&txn->arena, struct str, rows.count, err);
    if (!ids || !keys)
        return false;
    *out = (struct lane){.ids = {ids, rows.count}, .keys = {keys, rows.count}};
    for (size_t i = 0; i < rows.count; i++) {
        ids[i] = sql_text(&rows, i, 0);
        keys[i] = sql_text(&rows, i, 1);
        out->held_until = MAX(out->held_until, sql_int(&rows, i, 2));
        out->refusals = MAX(out->refusals, sql_int(&rows, i, 3));
    }
    return true;
}

bool notifications_hold(struct txn *txn, const struct notification *notification, int64_t until,
                        int64_t refusals, struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE notices SET not_before = from_ms($3), refusals = $4"
               " WHERE sink = $1 AND lane = $2 AND not_before < from_ms($3)",
               notification->sink, notification->lane, SQL_INT(until), SQL_INT(refusals));
}

bool notifications_payload(struct txn *txn, struct str id, struct str *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err, "SELECT payload FROM notices WHERE id = $1", id))
        return false;
    *out = rows.count ? sql_text(&rows, 0, 0) : STR("{}");
    return true;
}

bool notifications_drop_answered(struct txn *txn, const struct notification *notification,
                                 bool *any, struct error *err)
{
    return SQL_ANY(txn, any, err,
                   "DELETE FROM notices n WHERE sink = $1 AND lane = $2 AND NOT EXISTS (SELECT"
                   " FROM requests WHERE prompt = n.key AND prompt <> '' AND status = 'pending')",
                   notification->sink, notification->lane);
}
