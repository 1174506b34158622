#include "warden/store/request_stats.h"
#include "warden/store/sql.h"

/* One that was cancelled with neither a prompt nor a job had not got that far. */
#define HAD_VERDICT \
    "status <> 'checking' AND (status <> 'cancelled' OR prompt <> '' OR attempt > 0)"
#define COUNT_SLOTS                                                                             \
    "SELECT date_bin('5 minutes', created_at, 'epoch') AS slot,"                                \
    " count(*) FILTER (WHERE prompt = '' AND status NOT IN ('denied', 'rejected', 'invalid'))," \
    " count(*) FILTER (WHERE prompt <> ''),"                                                    \
    " count(*) FILTER (WHERE prompt = '' AND status IN ('denied', 'rejected')),"                \
    " count(*) FILTER (WHERE prompt = '' AND status = 'invalid'), agent"                        \
    " FROM requests WHERE " HAD_VERDICT " AND " SQL_REQUEST_IS_OWN
#define PROMPTS_SINCE \
    "prompt <> '' AND replaced_by = '' AND created_at >= from_ms($1) AND " SQL_IS_VISIBLE("$2")

/* The start of the first slot that has not been summed. */
#define SELECT_UNSUMMED "SELECT to_ms(max(slot) + interval '5 minutes') FROM verdict_sums"

bool request_stats_sum_up(struct txn *txn, struct error *err)
{
    int64_t from = 0;
    /* A row bears the time at which its transaction began, so the latest slots may still grow. */
    return SQL_FIRST_INT(txn, &from, err, SELECT_UNSUMMED) &&
           SQL(txn, NULL, err,
               "INSERT INTO verdict_sums " COUNT_SLOTS " AND created_at >= from_ms($1)"
               " AND created_at < (SELECT date_bin('5 minutes',"
               " least(now() - interval '5 minutes', min(created_at)), 'epoch')"
               " FROM requests WHERE status = 'checking')"
               " GROUP BY 1, agent ORDER BY 1, agent ON CONFLICT DO NOTHING",
               SQL_INT(from));
}

bool request_stats_verdicts(struct txn *txn, const struct account *viewer, int64_t since,
                            int64_t step_ms, size_t count, struct request_stats_step **out,
                            struct error *err)
{
    int64_t unsummed = 0;
    struct str groups = {0};
    struct rows rows = {0};
    *out = ARENA_NEW(&txn->arena, struct request_stats_step, count, err);
    if (!*out || !visibility_parameter(txn, viewer, &groups, err) ||
        !SQL_FIRST_INT(txn, &unsummed, err, SELECT_UNSUMMED) ||
        !SQL(txn, &rows, err,
             "SELECT (to_ms(slot) - $1) / $2, sum(allowed), sum(asked), sum(denied), sum(invalid)"
             " FROM (SELECT * FROM verdict_sums WHERE slot >= from_ms($1) UNION ALL " COUNT_SLOTS
             " AND created_at >= from_ms($3) GROUP BY 1, agent) AS slots"
             " WHERE " SQL_AGENT_IS_VISIBLE("$4") " GROUP BY 1",
             SQL_INT(since), SQL_INT(step_ms), SQL_INT(unsummed > since ? unsummed : since),
             groups))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const size_t step = (size_t)sql_int(&rows, i, 0);
        for (int verdict = 0; step < count && verdict < REQUEST_STATS_VERDICTS; verdict++)
            (*out)[step].counts[verdict] = sql_int(&rows, i, 1 + verdict);
    }
    return true;
}

/* From the prompt's first request to the denial or the last approval. */
bool request_stats_waits(struct txn *txn, const struct account *viewer, int64_t since,
                         struct request_stats_waits *out, struct error *err)
{
    struct str groups = {0};
    struct rows rows = {0};
    if (!visibility_parameter(txn, viewer, &groups, err) ||
        !SQL(txn, &rows, err,
             "WITH waits AS MATERIALIZED (SELECT status, CASE WHEN decided_by <> '' THEN"
             "  1000 * date_part('epoch', CASE WHEN status = 'rejected' THEN changed_at ELSE"
             "   (SELECT max(approved_at) FROM approvals WHERE prompt = r.prompt) END"
             "  - CASE WHEN prompt = id THEN created_at ELSE"
             "   (SELECT created_at FROM requests WHERE id = r.prompt) END) END AS ms"
             " FROM requests r WHERE " PROMPTS_SINCE ")"
             " SELECT count(*) FILTER (WHERE ms < 60000),"
             " count(*) FILTER (WHERE ms >= 60000 AND ms < 300000),"
             " count(*) FILTER (WHERE ms >= 300000 AND ms < 900000),"
             " count(*) FILTER (WHERE ms >= 900000 AND ms < 3600000),"
             " count(*) FILTER (WHERE ms >= 3600000),"
             " count(*) FILTER (WHERE ms IS NULL AND status = 'expired'),"
             " (percentile_disc(0.5) WITHIN GROUP (ORDER BY ms))::bigint,"
             " (percentile_disc(0.9) WITHIN GROUP (ORDER BY ms))::bigint FROM waits",
             SQL_INT(since), groups))
        return false;
    int column = 0;
    for (; column < REQUEST_STATS_BANDS; column++)
        out->answered[column] = sql_int(&rows, 0, column);
    out->expired = sql_int(&rows, 0, column++);
    out->median_ms = sql_int(&rows, 0, column++);
    out->ninetieth_ms = sql_int(&rows, 0, column);
    return true;
}

bool request_stats_rules(struct txn *txn, const struct account *viewer, int64_t since,
                         int64_t limit, struct request_stats_rules *out, struct error *err)
{
    struct str groups = {0};
    struct rows rows = {0};
    if (!visibility_parameter(txn, viewer, &groups, err) ||
        !SQL(txn, &rows, err,
             "SELECT need->>'rule', sum(asked), sum(approved), sum(denied) FROM (SELECT needs,"
             "  count(*) AS asked,"
             "  count(*) FILTER (WHERE decided_by <> '' AND status <> 'rejected') AS approved,"
             "  count(*) FILTER (WHERE status = 'rejected') AS denied"
             "  FROM requests WHERE " PROMPTS_SINCE " GROUP BY 1) AS terms,"
             " json_array_elements(nullif(needs, '')::json) AS need"
             " GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT $3",
             SQL_INT(since), groups, SQL_INT(limit)))
        return false;
    out->count = rows.count;
    out->items = ARENA_NEW(&txn->arena, struct request_stats_rule, rows.count, err);
    for (size_t i = 0; out->items && i < rows.count; i++)
        out->items[i] = (struct request_stats_rule){sql_text(&rows, i, 0), sql_int(&rows, i, 1),
                                                    sql_int(&rows, i, 2), sql_int(&rows, i, 3)};
    return out->items;
}
