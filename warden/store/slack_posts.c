#include "warden/store/slack_posts.h"
#include "warden/store/notifications.h"
#include "warden/store/sql.h"

bool slack_posts_add(struct txn *txn, const struct slack_post *post, struct error *err)
{
    return SQL(txn, NULL, err,
               "INSERT INTO slack_posts (key, lane, route, channel, ts)"
               " VALUES ($1, $2, $3, $4, $5)",
               post->key, post->lane, post->route, post->channel, post->ts);
}

bool slack_posts_of(struct txn *txn, struct str key, struct slack_posts *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT lane, route, channel, ts, is_superseded FROM slack_posts WHERE key = $1", key))
        return false;
    out->count = rows.count;
    out->items = ARENA_NEW(&txn->arena, struct slack_post, rows.count, err);
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct slack_post){key,
                                            sql_text(&rows, i, 0),
                                            sql_text(&rows, i, 1),
                                            sql_text(&rows, i, 2),
                                            sql_text(&rows, i, 3),
                                            sql_bool(&rows, i, 4)};
    return out->items;
}

bool slack_posts_supersede(struct txn *txn, struct str key, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE slack_posts SET is_superseded = true WHERE key = $1", key);
}

bool slack_posts_minute(struct txn *txn, struct str lane, struct str route,
                        struct slack_minute *out, struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT count(*) FILTER (WHERE lane = $1 AND key <> ''),"
             " to_ms(max(posted_at) FILTER (WHERE lane = $1 AND key = '') + interval '1 minute'),"
             " count(*) FILTER (WHERE route = $2)"
             " FROM slack_posts WHERE posted_at > now() - interval '1 minute'",
             lane, route))
        return false;
    *out = (struct slack_minute){sql_int(&rows, 0, 0), sql_int(&rows, 0, 1), sql_int(&rows, 0, 2)};
    return true;
}

bool slack_posts_drop_idle_changes(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM notices n WHERE sink = $1 AND kind = $2"
               " AND NOT EXISTS (SELECT FROM slack_posts p WHERE p.key = n.key AND ts <> '')",
               STR(SINK_SLACK), STR(NOTIFICATION_CHANGE));
}

bool slack_posts_prune(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM slack_posts p WHERE posted_at < now() - interval '1 minute'"
               " AND NOT EXISTS (SELECT FROM notices n WHERE n.key = p.key)"
               " AND NOT EXISTS (SELECT FROM requests WHERE prompt = p.key AND prompt <> ''"
               "                 AND " SQL_REQUEST_IS_OPEN ")");
}
