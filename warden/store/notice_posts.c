#include "warden/store/notice_posts.h"
#include "warden/store/sql.h"

bool notice_posts_add(struct txn *txn, const struct notification *notification,
                      const struct notice_post *post, struct error *err)
{
    return SQL(txn, NULL, err,
               "INSERT INTO notice_posts (sink, lane, kind, key, route, channel, ts)"
               " VALUES ($1, $2, $3, $4, $5, $6, $7)",
               notification->sink, notification->lane, post->kind, post->key, post->route,
               post->channel, post->ts);
}

bool notice_posts_of(struct txn *txn, const struct notification *notification,
                     struct notice_posts *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT kind, route, channel, ts, is_superseded FROM notice_posts"
             " WHERE sink = $1 AND key = $2",
             notification->sink, notification->key))
        return false;
    out->count = rows.count;
    out->items = ARENA_NEW(&txn->arena, struct notice_post, rows.count, err);
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct notice_post){.kind = sql_text(&rows, i, 0),
                                             .key = notification->key,
                                             .route = sql_text(&rows, i, 1),
                                             .channel = sql_text(&rows, i, 2),
                                             .ts = sql_text(&rows, i, 3),
                                             .is_superseded = sql_bool(&rows, i, 4)};
    return out->items;
}

bool notice_posts_supersede(struct txn *txn, struct str key, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE notice_posts SET is_superseded = true WHERE key = $1", key);
}

bool notice_posts_minute(struct txn *txn, const struct notification *notification, struct str route,
                         struct notice_minute *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT count(*) FILTER (WHERE lane = $2 AND key <> ''),"
             " to_ms(max(posted_at) FILTER (WHERE lane = $2 AND key = '') + interval '1 minute'),"
             " count(*) FILTER (WHERE route = $3)"
             " FROM notice_posts WHERE sink = $1 AND posted_at > now() - interval '1 minute'",
             notification->sink, notification->lane, route))
        return false;
    *out = (struct notice_minute){sql_int(&rows, 0, 0), sql_int(&rows, 0, 1), sql_int(&rows, 0, 2)};
    return true;
}

bool notice_posts_drop_idle_changes(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM notices n WHERE sink = $1 AND kind = $2"
               " AND NOT EXISTS (SELECT FROM notice_posts p WHERE p.key = n.key AND ts <> '')",
               STR(SINK_SLACK), STR(NOTIFICATION_CHANGE));
}

bool notice_posts_prune(struct txn *txn, struct str sink, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM notice_posts p WHERE sink = $1"
               " AND posted_at < now() - interval '1 minute'"
               " AND NOT EXISTS (SELECT FROM notices n WHERE n.sink = $1 AND n.key = p.key)"
               " AND NOT EXISTS (SELECT FROM requests WHERE prompt = p.key AND prompt <> ''"
               "                 AND " SQL_REQUEST_IS_OPEN ")",
               sink);
}
