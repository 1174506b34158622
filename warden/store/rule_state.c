#include "warden/store/rule_state.h"
#include "warden/store/connection.h"

bool rule_state_lock(struct txn *txn, struct str_list agents, struct error *err)
{
    struct str names = {0};
    return sql_join(txn, agents, &names, err) &&
           SQL_OFTEN(txn, NULL, err,
                     "SELECT pg_advisory_xact_lock(" LOCK_CLASS_MEMORY ", hash) FROM"
                     " (SELECT DISTINCT hashtext(name) AS hash"
                     "  FROM unnest(string_to_array($1, ',')) name ORDER BY 1) sorted",
                     names);
}

bool rule_state_try_lock(struct txn *txn, struct str agent, bool *is_ours, struct error *err)
{
    return SQL_ANY(txn, is_ours, err,
                   "SELECT WHERE pg_try_advisory_xact_lock(" LOCK_CLASS_MEMORY ", hashtext($1))",
                   agent);
}

static bool drop_expired(struct txn *txn, struct str agent, struct error *err)
{
    return SQL_OFTEN(txn, NULL, err,
                     "WITH gone AS (DELETE FROM memory_shares WHERE agent = $1 AND expires_at <= $2"
                     "              RETURNING key, amount),"
                     " sums AS (SELECT key, sum(amount) AS amount FROM gone GROUP BY key),"
                     " emptied AS (DELETE FROM memory_totals t USING sums"
                     "             WHERE t.key = sums.key AND t.amount = sums.amount)"
                     " UPDATE memory_totals t SET amount = t.amount - sums.amount FROM sums"
                     " WHERE t.key = sums.key AND t.amount <> sums.amount",
                     agent, SQL_INT(txn->now));
}

static bool read_total(struct txn *txn, const struct state_facts *query, struct str request,
                       struct limit_total *total, struct error *err)
{
    struct rows rows = {0};
    if (!SQL_OFTEN(
            txn, &rows, err,
            "SELECT least(amount - (SELECT coalesce(sum(amount), 0) FROM memory_shares"
            "  WHERE key = $1 AND expires_at IS NULL AND request = ANY (ARRAY[$2,"
            "   (SELECT id FROM requests WHERE digest = $3 AND status = 'pending')])), $4)::bigint"
            " FROM memory_totals WHERE key = $1",
            str_from(total->key.hex), request, str_from(query->action.hex),
            SQL_INT(AMOUNT_TOO_MUCH)))
        return false;
    total->amount = rows.count ? sql_int(&rows, 0, 0) : 0;
    return true;
}

static bool read_last_run(struct txn *txn, struct last_run *last, struct error *err)
{
    struct rows rows = {0};
    if (!SQL_OFTEN(
            txn, &rows, err,
            "SELECT succeeded, at FROM memory_milestones WHERE key = $1"
            " ORDER BY id + 0 DESC LIMIT 1", /* the sum keeps the planner off the primary key */
            str_from(last->key.hex)))
        return false;
    last->succeeded = rows.count && sql_bool(&rows, 0, 0);
    last->at = rows.count ? sql_int(&rows, 0, 1) : 0;
    return true;
}

static bool read_marks(struct txn *txn, struct state_facts *query, struct error *err)
{
    struct rows rows = {0};
    if (!SQL_OFTEN(txn, &rows, err,
                   "SELECT name, max(at) FROM memory_marks WHERE agent = $1 AND session_id = $2"
                   " GROUP BY name",
                   query->owner.agent, state_session(&query->owner)))
        return false;
    query->mark_count = rows.count;
    query->marks = ARENA_NEW(&txn->arena, struct state_mark, rows.count, err);
    for (size_t i = 0; query->marks && i < rows.count; i++)
        query->marks[i] = (struct state_mark){sql_text(&rows, i, 0), sql_int(&rows, i, 1)};
    return query->marks != NULL;
}

static bool read_load(struct txn *txn, struct state_facts *query, struct str request,
                      struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT count(*) FILTER (WHERE status = 'pending' AND digest <> $3 OR status = "
             "'checking'),"
             " count(*) FILTER (WHERE status IN ('queued', 'running'))"
             " FROM requests WHERE " SQL_REQUEST_IS_OPEN " AND agent = $1 AND id <> $2",
             query->owner.agent, request, str_from(query->action.hex)))
        return false;
    query->waiting = sql_int(&rows, 0, 0);
    query->running = sql_int(&rows, 0, 1);
    return true;
}

bool rule_state_lookup(struct txn *txn, struct state_facts *query, struct str request,
                       struct error *err)
{
    if (!sql_keep_to_indexes(txn, err) ||
        (query->total_count && !drop_expired(txn, query->owner.agent, err)))
        return false;
    for (size_t i = 0; i < query->total_count; i++)
        if (!read_total(txn, query, request, &query->totals[i], err))
            return false;
    for (size_t i = 0; i < query->last_run_count; i++)
        if (!read_last_run(txn, &query->last_runs[i], err))
            return false;
    return (!query->wants_marks || read_marks(txn, query, err)) &&
           (!query->wants_load || read_load(txn, query, request, err));
}

bool rule_state_reserve(struct txn *txn, struct str request, struct str agent,
                        const struct reservation *reservation, struct error *err)
{
    return reservation->amount == 0 ||
           SQL_OFTEN(
               txn, NULL, err,
               "WITH added AS (INSERT INTO memory_shares (request, agent, key, amount, window_ms)"
               "               VALUES ($1, $2, $3, $4, $5) RETURNING key, amount)"
               " INSERT INTO memory_totals AS t SELECT key, amount FROM added"
               " ON CONFLICT (key) DO UPDATE SET amount = t.amount + excluded.amount",
               request, agent, str_from(reservation->key.hex), SQL_INT(reservation->amount),
               SQL_INT(reservation->window_ms));
}

bool rule_state_settle(struct txn *txn, struct str request, bool are_spent, struct error *err)
{
    return sql_keep_to_indexes(txn, err) &&
           SQL_OFTEN(
               txn, NULL, err,
               "UPDATE memory_shares SET expires_at = CASE WHEN $2 THEN $3 + window_ms ELSE 0 END"
               " WHERE request = $1 AND expires_at IS NULL",
               request, SQL_BOOL(are_spent), SQL_INT(txn->now));
}

bool rule_state_empty_total(struct txn *txn, struct str agent, const struct digest *key,
                            struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE memory_shares SET expires_at = 0"
               " WHERE agent = $1 AND expires_at IS NOT NULL AND key = $2",
               agent, str_from(key->hex));
}

bool rule_state_set_marks(struct txn *txn, struct str agent, struct str session,
                          struct str_list marks, struct error *err)
{
    struct str names = {0};
    return marks.count == 0 ||
           (sql_join(txn, marks, &names, err) && sql_keep_to_indexes(txn, err) &&
            SQL_OFTEN(
                txn, NULL, err,
                "WITH older AS (DELETE FROM memory_marks WHERE id = ANY (ARRAY("
                "  SELECT id FROM memory_marks WHERE agent = $1 AND session_id IN ('', $2)"
                "  AND name = ANY (string_to_array($3, ',')) AND at <= $4 FOR UPDATE SKIP LOCKED)))"
                " INSERT INTO memory_marks (agent, session_id, name, at)"
                " SELECT DISTINCT $1, session, name, $4"
                " FROM unnest(ARRAY['', $2]) session, unnest(string_to_array($3, ',')) name",
                agent, session, names, SQL_INT(txn->now)));
}

bool rule_state_clear_marks(struct txn *txn, struct str agent, struct str session, struct str mark,
                            struct str_list *cleared, struct error *err)
{
    struct rows rows = {0};
    return SQL(txn, &rows, err,
               "WITH gone AS (DELETE FROM memory_marks WHERE agent = $1"
               "              AND $2 IN ('', session_id) AND $3 IN ('', name) RETURNING name)"
               " SELECT string_agg(DISTINCT name, ',' ORDER BY name) FROM gone",
               agent, session, mark) &&
           sql_split(txn, sql_text(&rows, 0, 0), cleared, err);
}

bool rule_state_drop_marks(struct txn *txn, struct str name, int64_t before, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM memory_marks WHERE id IN (SELECT id FROM memory_marks"
               " WHERE name = $1 AND at < $2 FOR UPDATE SKIP LOCKED)",
               name, SQL_INT(before));
}

bool rule_state_drop_last_runs(struct txn *txn, int64_t before, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM memory_milestones WHERE id IN (SELECT id FROM memory_milestones"
               " WHERE at < $1 FOR UPDATE SKIP LOCKED)",
               SQL_INT(before));
}

bool rule_state_pass_last_runs(struct txn *txn, struct str_list keys, bool succeeded,
                               struct error *err)
{
    struct str joined = {0};
    return keys.count == 0 ||
           (sql_join(txn, keys, &joined, err) &&
            SQL(txn, NULL, err,
                "WITH older AS (DELETE FROM memory_milestones WHERE id = ANY (ARRAY("
                "  SELECT id FROM memory_milestones WHERE key = ANY (string_to_array($1, ','))"
                "  FOR UPDATE SKIP LOCKED)))"
                " INSERT INTO memory_milestones (key, succeeded, at)"
                " SELECT key, $2, $3 FROM unnest(string_to_array($1, ',')) key",
                joined, SQL_BOOL(succeeded), SQL_INT(txn->now)));
}
