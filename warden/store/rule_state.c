#include "warden/store/rule_state.h"
#include "warden/policy/stateful/state_table.h"
#include "warden/store/connection.h"

#include <sys/param.h>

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

static void free_state(void *state)
{
    local_state_free(state);
}

struct local_state *rule_state_of(struct txn *txn, struct error *err)
{
    struct local_state *state = NULL;
    if (!txn->rule_state && local_state_new(&state, err) &&
        arena_own(&txn->arena, free_state, state, err))
        txn->rule_state = state;
    return txn->rule_state;
}

/* Ends a statement whose `changes` (key, amount) are the rows that it adds to memory_shares and,
 * negated, those that it takes away. */
#define UPDATE_TOTALS                                                                       \
    " sums AS (SELECT key, sum(amount) AS amount FROM changes GROUP BY key"                 \
    "          HAVING sum(amount) <> 0),"                                                   \
    " emptied AS (DELETE FROM memory_totals t USING sums"                                   \
    "             WHERE t.key = ANY (ARRAY(SELECT key FROM sums WHERE amount < 0))"         \
    "             AND t.key = sums.key AND t.amount + sums.amount = 0 RETURNING t.key)"     \
    " INSERT INTO memory_totals AS t SELECT * FROM sums WHERE key NOT IN (SELECT key FROM " \
    "emptied)"                                                                              \
    " ON CONFLICT (key) DO UPDATE SET amount = t.amount + excluded.amount"

/* Rows travel as a JSON array of objects. */
static struct buf new_array(void)
{
    struct buf array = buf_with_limit(BULK_BYTES);
    json_open(&array, NULL, '[');
    return array;
}

static bool has_items(const struct buf *array)
{
    return array->len != 1;
}

static bool finish_array(struct buf *array, struct str *out, struct error *err)
{
    json_close(array, ']');
    return buf_finish(array, out, err);
}

struct keys {
    struct str *items;
    size_t count;
};

static bool add_key(struct txn *txn, struct keys *keys, struct str key, struct error *err)
{
    struct str *added = ARENA_PUSH(&txn->arena, keys->items, keys->count, err);
    if (added)
        *added = key;
    return added != NULL;
}

static bool join_keys(struct txn *txn, struct keys keys, struct str *out, struct error *err)
{
    return sql_join(txn, str_sort(keys.items, keys.count), out, err);
}

/* What is still to be loaded. */
struct wanted {
    struct keys totals, agents_of_totals, runs, agents_of_load, actions;
    struct buf owners;
};

static void release_wanted(struct wanted *wanted)
{
    buf_release(&wanted->owners);
}

static bool want_totals_and_runs(struct txn *txn, struct wanted *wanted,
                                 const struct state_facts *facts, struct error *err)
{
    for (size_t i = 0; i < facts->total_count; i++) {
        struct total_entry *total =
            state_table_total(txn->rule_state, facts->owner.agent, &facts->totals[i].key, err);
        if (!total ||
            (!total->is_loaded && !(add_key(txn, &wanted->totals, str_from(total->key.hex), err) &&
                                    add_key(txn, &wanted->agents_of_totals, total->agent, err))))
            return false;
        total->is_loaded = true;
    }
    for (size_t i = 0; i < facts->last_run_count; i++) {
        struct run_entry *entry = state_table_run(txn->rule_state, &facts->last_runs[i].key, err);
        if (!entry ||
            (!entry->is_loaded && !add_key(txn, &wanted->runs, str_from(entry->run.key.hex), err)))
            return false;
        entry->is_loaded = true;
    }
    return true;
}

static bool want_marks(struct txn *txn, struct wanted *wanted, const struct state_owner *whose,
                       struct error *err)
{
    struct owner_entry *owner =
        state_table_owner(txn->rule_state, whose->agent, state_session(whose), err);
    if (!owner || owner->marks_are_loaded)
        return owner != NULL;
    owner->marks_are_loaded = true;
    json_open(&wanted->owners, NULL, '{');
    json_put_string(&wanted->owners, "whose", owner->agent);
    json_put_string(&wanted->owners, "session", owner->session);
    json_close(&wanted->owners, '}');
    return true;
}

static bool want_load(struct txn *txn, struct wanted *wanted, struct str name, struct error *err)
{
    struct owner_entry *agent = state_table_owner(txn->rule_state, name, STR(""), err);
    if (!agent || agent->load_is_loaded)
        return agent != NULL;
    agent->load_is_loaded = true;
    return add_key(txn, &wanted->agents_of_load, agent->agent, err);
}

static bool want(struct txn *txn, struct wanted *wanted, const struct state_facts *facts,
                 struct error *err)
{
    const bool may_replace = facts->may_ask && (facts->total_count || facts->wants_load);
    return want_totals_and_runs(txn, wanted, facts, err) &&
           (!facts->wants_marks || want_marks(txn, wanted, &facts->owner, err)) &&
           (!facts->wants_load || want_load(txn, wanted, facts->owner.agent, err)) &&
           (!may_replace || add_key(txn, &wanted->actions, str_from(facts->action.hex), err));
}

/* Approvals can take a total past what 64 bits hold. */
static bool add_amount(struct str digits, __int128 *amount, struct error *err)
{
    struct str rest = digits;
    if (str_take_digits(&rest).len != digits.len || digits.len > 36)
        return fail(err, ERR_INTERNAL, "a stored total is %.*s", STR_ARG(digits));
    __int128 stored = 0;
    for (size_t i = 0; i < digits.len; i++)
        stored = 10 * stored + (digits.ptr[i] - '0');
    *amount += stored;
    return true;
}

static bool load_totals(struct txn *txn, const struct wanted *wanted, struct error *err)
{
    struct str agents, keys;
    struct rows rows = {0};
    if (!join_keys(txn, wanted->agents_of_totals, &agents, err) ||
        !join_keys(txn, wanted->totals, &keys, err) ||
        !SQL_OFTEN(txn, NULL, err,
                   "WITH changes AS (DELETE FROM memory_shares WHERE expires_at <= $2"
                   "  AND agent = ANY (" SQL_LIST(
                       "$1") ") RETURNING key, -amount AS amount)," UPDATE_TOTALS,
                   agents, SQL_INT(txn->now)) ||
        !SQL_OFTEN(txn, &rows, err,
                   "SELECT key, amount FROM memory_totals WHERE key = ANY (" SQL_LIST("$1") ")",
                   keys))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct digest key = state_table_key(sql_text(&rows, i, 0));
        struct total_entry *total = state_table_total(txn->rule_state, STR(""), &key, err);
        if (!total || !add_amount(sql_text(&rows, i, 1), &total->amount, err))
            return false;
    }
    return true;
}

static bool load_runs(struct txn *txn, struct keys wanted, struct error *err)
{
    struct str keys;
    struct rows rows = {0};
    if (!join_keys(txn, wanted, &keys, err) ||
        !SQL_OFTEN(txn, &rows, err,
                   "SELECT key, succeeded, at FROM memory_milestones"
                   " WHERE key = ANY (" SQL_LIST(
                       "$1") ")"
                             " ORDER BY id + 0", /* the sum keeps the planner off the primary key */
                   keys))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct digest key = state_table_key(sql_text(&rows, i, 0));
        struct run_entry *entry = state_table_run(txn->rule_state, &key, err);
        if (!entry)
            return false;
        entry->run = (struct last_run){key, sql_bool(&rows, i, 1), sql_int(&rows, i, 2)};
    }
    return true;
}

static bool load_marks(struct txn *txn, struct buf *wanted, struct error *err)
{
    struct str owners;
    struct rows rows = {0};
    if (!finish_array(wanted, &owners, err) ||
        !SQL_OFTEN(txn, &rows, err,
                   "SELECT whose, session, name, at"
                   " FROM json_to_recordset($1) AS wanted (whose text, session text),"
                   " LATERAL (SELECT name, at FROM memory_marks"
                   "          WHERE agent = whose AND session_id = session OFFSET 0) found",
                   owners))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        struct local_state *state = txn->rule_state;
        struct owner_entry *owner =
            state_table_owner(state, sql_text(&rows, i, 0), sql_text(&rows, i, 1), err);
        struct mark_entry *entry =
            owner ? state_table_mark(state, owner, sql_text(&rows, i, 2), err) : NULL;
        if (!entry)
            return false;
        entry->mark.at = MAX(entry->mark.at, sql_int(&rows, i, 3));
    }
    return true;
}

static bool load_counts(struct txn *txn, struct keys wanted, struct error *err)
{
    struct str agents;
    struct rows rows = {0};
    if (!join_keys(txn, wanted, &agents, err) ||
        !SQL_OFTEN(
            txn, &rows, err,
            "SELECT whose, waiting, running FROM unnest(" SQL_LIST(
                "$1") ") whose LEFT JOIN"
                      " (SELECT agent, count(*) FILTER (WHERE status IN ('checking', 'pending')),"
                      "  count(*) FILTER (WHERE status IN ('queued', 'running')) FROM requests"
                      "  WHERE " SQL_REQUEST_IS_OPEN
                      " AND agent = ANY (" SQL_LIST("$1") ")"
                                                          "  GROUP BY agent) counted (agent, "
                                                          "waiting, running) ON agent = whose",
            agents))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        struct owner_entry *agent =
            state_table_owner(txn->rule_state, sql_text(&rows, i, 0), STR(""), err);
        if (!agent)
            return false;
        agent->waiting = sql_int(&rows, i, 1);
        agent->running = sql_int(&rows, i, 2);
    }
    return true;
}

/* Whether its reservations here are all that it holds. */
static bool is_known(const struct request_entry *request)
{
    return request && (request->is_stored || request->has_changed);
}

/* From a row that starts with the key, amount and window. Those are NULL if it holds none. */
static bool add_held(struct request_entry *request, const struct rows *rows, size_t i,
                     struct error *err)
{
    const struct reservation held = {state_table_key(sql_text(rows, i, 0)), sql_int(rows, i, 1),
                                     sql_int(rows, i, 2)};
    request->is_stored = true;
    return held.amount == 0 || state_table_add_reservation(request, &held, err);
}

static bool load_waiters(struct txn *txn, struct keys wanted, struct error *err)
{
    struct str actions;
    struct rows rows = {0};
    if (!join_keys(txn, wanted, &actions, err) ||
        !SQL_OFTEN(
            txn, &rows, err,
            "SELECT key, amount, window_ms, id, agent, asked"
            " FROM unnest(" SQL_LIST(
                "$1") ") asked CROSS JOIN LATERAL (SELECT id, agent"
                      "  FROM requests WHERE digest = asked AND " SQL_REQUEST_WAITS
                      " OFFSET 0) waiter"
                      " LEFT JOIN LATERAL (SELECT key, amount, window_ms FROM memory_shares"
                      "  WHERE request = id AND expires_at IS NULL OFFSET 0) held ON true ORDER BY "
                      "id",
            actions))
        return false;
    struct local_state *state = txn->rule_state;
    struct request_entry *added = NULL;
    for (size_t i = 0; i < rows.count; i++) {
        const struct str id = sql_text(&rows, i, 3);
        const struct digest action = state_table_key(sql_text(&rows, i, 5));
        struct request_entry *request = state_table_find_request(state, id);
        if (!is_known(request))
            request = added = state_table_request(state, sql_text(&rows, i, 4), id, err);
        if (!request || !state_table_add_waiter(state, request, &action, err) ||
            (request == added && !add_held(request, &rows, i, err)))
            return false;
    }
    return true;
}

bool rule_state_load(struct txn *txn, struct state_facts *const *questions, size_t count,
                     struct error *err)
{
    CLEANUP(release_wanted) struct wanted wanted = {.owners = new_array()};
    if (!rule_state_of(txn, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!want(txn, &wanted, questions[i], err))
            return false;
    /* Waiters come last: one that ends meanwhile then counts too much, and never too little. */
    return sql_keep_to_indexes(txn, err) &&
           (!wanted.totals.count || load_totals(txn, &wanted, err)) &&
           (!wanted.runs.count || load_runs(txn, wanted.runs, err)) &&
           (!has_items(&wanted.owners) || load_marks(txn, &wanted.owners, err)) &&
           (!wanted.agents_of_load.count || load_counts(txn, wanted.agents_of_load, err)) &&
           (!wanted.actions.count || load_waiters(txn, wanted.actions, err));
}

bool rule_state_load_held(struct txn *txn, struct str agent, struct str id, struct error *err)
{
    struct local_state *state = rule_state_of(txn, err);
    if (!state || is_known(state_table_find_request(state, id)))
        return state != NULL;
    struct rows rows = {0};
    struct request_entry *request = state_table_request(state, agent, id, err);
    if (!request || !sql_keep_to_indexes(txn, err) ||
        !SQL_OFTEN(txn, &rows, err,
                   "SELECT key, amount, window_ms FROM memory_shares"
                   " WHERE request = $1 AND expires_at IS NULL",
                   id))
        return false;
    for (size_t i = 0; i < rows.count; i++)
        if (!add_held(request, &rows, i, err))
            return false;
    return true;
}

bool rule_state_lookup(struct txn *txn, struct state_facts *facts, struct error *err)
{
    return rule_state_load(txn, &facts, 1, err) &&
           local_state_lookup(txn->rule_state, facts, txn->now, &txn->arena, err);
}

static void open_share(struct buf *shares, struct str request, struct str agent,
                       const struct reservation *reservation)
{
    json_open(shares, NULL, '{');
    json_put_string(shares, "request", request);
    json_put_string(shares, "agent", agent);
    json_put_text(shares, "key", reservation->key.hex);
    json_put_int(shares, "amount", reservation->amount);
    json_put_int(shares, "window_ms", reservation->window_ms);
}

static bool put_totals(struct txn *txn, struct buf *shares, struct error *err)
{
    for (const struct total_entry *total = txn->rule_state->totals; total; total = total->next) {
        if (total->was_emptied &&
            !SQL(txn, NULL, err,
                 "WITH changes AS (DELETE FROM memory_shares WHERE expires_at IS NOT NULL"
                 "  AND agent = $1 AND key = $2 RETURNING key, -amount AS amount)," UPDATE_TOTALS,
                 total->agent, str_from(total->key.hex)))
            return false;
        for (const struct share *share = STAILQ_FIRST(&total->shares); share;
             share = STAILQ_NEXT(share, link)) {
            open_share(shares, STR(""), total->agent,
                       &(struct reservation){total->key, .amount = share->amount});
            json_put_int(shares, "expires_at", share->expires_at);
            json_close(shares, '}');
        }
    }
    return true;
}

static bool put_held(struct txn *txn, struct buf *shares, struct keys *replaced, struct error *err)
{
    const struct request_entry *request;
    LIST_FOREACH (request, &txn->rule_state->requests, link) {
        if (!request->has_changed)
            continue;
        if (request->is_stored && !add_key(txn, replaced, request->id, err))
            return false;
        for (size_t i = 0; i < request->reservation_count; i++) {
            open_share(shares, request->id, request->agent->agent, &request->reservations[i]);
            json_close(shares, '}');
        }
    }
    return true;
}

/* Ending a request turns its reservations into shares of the same size, and so changes no total. */
static bool save_shares(struct txn *txn, struct error *err)
{
    CLEANUP(buf_release) struct buf shares = new_array();
    struct keys replaced = {0};
    if (!put_totals(txn, &shares, err) || !put_held(txn, &shares, &replaced, err))
        return false;
    struct str ids, added;
    return (!has_items(&shares) && !replaced.count) ||
           (join_keys(txn, replaced, &ids, err) && finish_array(&shares, &added, err) &&
            SQL_OFTEN(txn, NULL, err,
                      "WITH gone AS (DELETE FROM memory_shares WHERE expires_at IS NULL"
                      "  AND request = ANY (" SQL_LIST(
                          "$1") ") RETURNING key, -amount AS amount),"
                                " added AS (INSERT INTO memory_shares SELECT *"
                                "  FROM json_populate_recordset(NULL::memory_shares, $2) RETURNING "
                                "key, amount),"
                                " changes AS (TABLE gone UNION ALL TABLE added)," UPDATE_TOTALS,
                      ids, added));
}

static bool save_marks(struct txn *txn, struct error *err)
{
    CLEANUP(buf_release) struct buf marks = new_array();
    for (const struct owner_entry *owner = txn->rule_state->owners; owner; owner = owner->next) {
        for (size_t i = 0; i < owner->mark_count; i++) {
            if (!owner->marks[i].has_changed)
                continue;
            json_open(&marks, NULL, '{');
            json_put_string(&marks, "agent", owner->agent);
            json_put_string(&marks, "session_id", owner->session);
            json_put_string(&marks, "name", owner->marks[i].mark.name);
            json_put_int(&marks, "at", owner->marks[i].mark.at);
            json_close(&marks, '}');
        }
    }
    struct str rows;
    return !has_items(&marks) ||
           (finish_array(&marks, &rows, err) &&
            SQL_OFTEN(txn, NULL, err,
                      "WITH new AS (SELECT * FROM json_populate_recordset(NULL::memory_marks, $1)),"
                      " older AS (DELETE FROM memory_marks WHERE ctid = ANY (ARRAY("
                      "  SELECT place FROM new, LATERAL (SELECT ctid AS place FROM memory_marks"
                      "   WHERE (agent, session_id, name) = (new.agent, new.session_id, new.name)"
                      "   AND at <= new.at FOR UPDATE SKIP LOCKED) found)))"
                      " INSERT INTO memory_marks (agent, session_id, name, at)"
                      " SELECT agent, session_id, name, at FROM new",
                      rows));
}

static bool save_runs(struct txn *txn, struct error *err)
{
    CLEANUP(buf_release) struct buf runs = new_array();
    for (const struct run_entry *entry = txn->rule_state->runs; entry; entry = entry->next) {
        if (!entry->has_changed)
            continue;
        json_open(&runs, NULL, '{');
        json_put_text(&runs, "key", entry->run.key.hex);
        json_put_bool(&runs, "succeeded", entry->run.succeeded);
        json_put_int(&runs, "at", entry->run.at);
        json_close(&runs, '}');
    }
    struct str rows;
    return !has_items(&runs) ||
           (finish_array(&runs, &rows, err) &&
            SQL_OFTEN(
                txn, NULL, err,
                "WITH new AS (SELECT * FROM json_populate_recordset(NULL::memory_milestones, $1)),"
                " older AS (DELETE FROM memory_milestones WHERE id = ANY (ARRAY("
                "  SELECT id FROM memory_milestones WHERE key = ANY (ARRAY(SELECT key FROM new))"
                "  FOR UPDATE SKIP LOCKED)))"
                " INSERT INTO memory_milestones (key, succeeded, at)"
                " SELECT key, succeeded, at FROM new",
                rows));
}

bool rule_state_flush(struct txn *txn, struct error *err)
{
    return !txn->rule_state || (sql_keep_to_indexes(txn, err) && save_shares(txn, err) &&
                                save_marks(txn, err) && save_runs(txn, err));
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
