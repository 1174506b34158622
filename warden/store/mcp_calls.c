#include "warden/store/mcp_calls.h"
#include "warden/store/connection.h"
#include "warden/store/sql.h"

#include <poll.h>
#include <stdio.h>

#define LIST_1 SQL_LIST("$1")
#define LIST_2 SQL_LIST("$2")
#define LIST_3 SQL_LIST("$3")
#define LIST_4 SQL_LIST("$4")
#define LIST_5 SQL_LIST("$5")
#define LIST_6 SQL_LIST("$6")
#define IS_GONE "(NOT held OR asked_at < extract(epoch FROM now()) * 1000 - 5000)"
/* The equal calls that have not been seen with a client since this one came. */
#define UNSEEN "SELECT request_id FROM mcp_calls WHERE call = $1 AND seen_at <= $2"
/* Joins the table to the steps that a statement is about. */
#define EACH_STEP                                                                               \
    " unnest(" LIST_1 ", " LIST_2 ", " LIST_3 ", " LIST_4 ", " LIST_5 "::bigint[], " LIST_6 ")" \
    " AS step (agent, request_id, holder, next_holder, seen_at, call)"
#define IS_STEPS_ROW " WHERE (c.agent, c.request_id) = (step.agent, step.request_id)"

enum { STEP_COLUMNS = 6 };

struct steps {
    struct txn *txn;
    struct mcp_calls_step *const *items;
    size_t count;
};

typedef bool step_filter(const struct mcp_calls_step *step);

static bool takes_result(const struct mcp_calls_step *step)
{
    return step->kind <= MCP_CALLS_CONFIRM && step->found == MCP_CALLS_FINAL && step->is_connected;
}

/* Runs a statement that has EACH_STEP, unless no step passes the filter. `rows` may be NULL. */
static bool run_for(struct steps steps, step_filter *filter, struct rows *rows,
                    const char *statement, struct error *err)
{
    struct txn *txn = steps.txn;
    struct str *cells = NULL, now = {0};
    size_t count = 0;
    for (size_t i = 0; i < steps.count; i++) {
        const struct mcp_calls_step *step = steps.items[i];
        if (!filter(step))
            continue;
        if (!cells &&
            (!(cells = ARENA_NEW(&txn->arena, struct str, STEP_COLUMNS * steps.count, err)) ||
             !arena_copy(&txn->arena, SQL_INT(txn->now), &now, err)))
            return false;
        const struct str row[STEP_COLUMNS] = {
            step->agent,
            step->arrival == MCP_CALLS_JOINED ? str_from(step->chosen_id) : step->request_id,
            step->holder,
            takes_result(step) ? step->ticket : step->holder,
            step->is_connected ? now : STR("0"),
            step->call.len ? step->call : STR("-")};
        for (size_t column = 0; column < STEP_COLUMNS; column++)
            cells[column * steps.count + count] = row[column];
        count++;
    }
    struct str lists[STEP_COLUMNS];
    for (size_t column = 0; count && column < STEP_COLUMNS; column++)
        if (!sql_join(txn, (struct str_list){&cells[column * steps.count], count}, &lists[column],
                      err))
            return false;
    return count == 0 || sql_run_often(txn, rows, err, statement, lists, STEP_COLUMNS);
}

static bool ends(const struct mcp_calls_step *step)
{
    return step->kind == MCP_CALLS_END;
}

static bool leaves(const struct mcp_calls_step *step)
{
    return step->kind == MCP_CALLS_LEAVE;
}

static bool confirms(const struct mcp_calls_step *step)
{
    return step->kind == MCP_CALLS_CONFIRM && step->is_connected;
}

static bool is_undecided(const struct mcp_calls_step *step)
{
    return step->kind == MCP_CALLS_ARRIVE && step->arrival == MCP_CALLS_UNDECIDED;
}

static bool awaits_decision(const struct mcp_calls_step *step)
{
    return is_undecided(step) && step->is_connected;
}

static bool is_added(const struct mcp_calls_step *step)
{
    return step->kind == MCP_CALLS_ARRIVE && step->arrival == MCP_CALLS_ADDED;
}

static bool rejoins(const struct mcp_calls_step *step)
{
    return step->kind == MCP_CALLS_REJOIN
               ? step->found != MCP_CALLS_NO_REQUEST
               : step->kind == MCP_CALLS_ARRIVE && step->arrival == MCP_CALLS_JOINED;
}

static bool takes_stored_result(const struct mcp_calls_step *step)
{
    return takes_result(step) && step->kind != MCP_CALLS_ARRIVE;
}

bool mcp_calls_holds_back(const struct mcp_calls_step *step)
{
    return step->kind == MCP_CALLS_ARRIVE && step->arrival != MCP_CALLS_ADDED;
}

/* Else a retry at another warden could miss a call whose batch has not committed yet. */
static bool lock_agents(struct steps steps, struct error *err)
{
    struct str *agents = ARENA_NEW(&steps.txn->arena, struct str, steps.count, err), list = {0};
    for (size_t i = 0; agents && i < steps.count; i++)
        agents[i] = steps.items[i]->agent;
    return agents && sql_join(steps.txn, str_sort(agents, steps.count), &list, err) &&
           SQL_OFTEN(steps.txn, NULL, err,
                     "SELECT pg_advisory_xact_lock(" LOCK_CLASS_MCP ", key) FROM (SELECT DISTINCT"
                     " hashtext(agent) & 1023 AS key FROM unnest(" LIST_1 ") AS agent"
                     " ORDER BY 1) AS keys",
                     list);
}

static bool take(struct txn *txn, struct mcp_calls_step *step, struct error *err)
{
    struct str found = {0};
    if (!SQL_FIRST_TEXT(
            txn, &found, err,
            "UPDATE mcp_calls SET holder = $3, held = true, asked_at = NULL"
            " WHERE holder IN ($1, $3) AND request_id = (SELECT request_id FROM mcp_calls"
            " WHERE holder IN ($1, $3) AND $2 IN ('', request_id)"
            " ORDER BY joined_at DESC LIMIT 1) RETURNING request_id",
            step->holder, step->request_id, step->ticket))
        return false;
    step->has_ticket = found.len > 0;
    snprintf(step->chosen_id, sizeof step->chosen_id, "%.*s", STR_ARG(found));
    return true;
}

/* For an arrival that may join, or whose client has gone. That is not recorded beside an equal
 * call, which may be its retry. */
static bool decide_alone(struct txn *txn, struct mcp_calls_step *step, struct error *err)
{
    struct str id = {0};
    if (!SQL_FIRST_TEXT(
            txn, &id, err,
            "WITH gone AS MATERIALIZED (" UNSEEN " AND " IS_GONE " ORDER BY joined_at LIMIT 1),"
            " joined AS (UPDATE mcp_calls SET holder = $3, held = true, joined_at = now(),"
            "  seen_at = $6, asked_at = NULL"
            "  WHERE agent = $4 AND request_id IN (TABLE gone) RETURNING request_id),"
            " added AS (INSERT INTO mcp_calls (call, holder, agent, request_id, held, seen_at)"
            "  SELECT $1, $3, $4, $5, true, $6 WHERE NOT EXISTS (" UNSEEN ") RETURNING request_id)"
            " TABLE joined UNION ALL TABLE added",
            step->call, SQL_INT(step->is_connected ? step->at : INT64_MAX), step->holder,
            step->agent, step->request_id, SQL_INT(step->is_connected ? txn->now : 0)))
        return false;
    step->arrival = !id.len                           ? MCP_CALLS_UNDECIDED
                    : str_equal(id, step->request_id) ? MCP_CALLS_ADDED
                                                      : MCP_CALLS_JOINED;
    if (step->arrival == MCP_CALLS_JOINED)
        snprintf(step->chosen_id, sizeof step->chosen_id, "%.*s", STR_ARG(id));
    return true;
}

static bool decide_arrivals(struct steps steps, struct error *err)
{
    struct rows equal = {0};
    if (!run_for(steps, awaits_decision, &equal,
                 "SELECT step.call, min(c.seen_at), min(c.seen_at) FILTER (WHERE " IS_GONE ")"
                 " FROM" EACH_STEP ", LATERAL (SELECT * FROM mcp_calls WHERE call = step.call"
                 " OFFSET 0) AS c GROUP BY 1",
                 err))
        return false;
    for (size_t i = 0; i < steps.count; i++) {
        struct mcp_calls_step *step = steps.items[i];
        if (!awaits_decision(step))
            continue;
        size_t row = 0;
        while (row < equal.count && !str_equal(sql_text(&equal, row, 0), step->call))
            row++;
        if (row == equal.count || sql_int(&equal, row, 1) > step->at)
            step->arrival = MCP_CALLS_ADDED;
        else if (sql_text(&equal, row, 2).len && sql_int(&equal, row, 2) <= step->at &&
                 !decide_alone(steps.txn, step, err))
            return false;
    }
    return true;
}

bool mcp_calls_begin(struct txn *txn, struct mcp_calls_step *const *items, size_t count,
                     struct error *err)
{
    const struct steps steps = {txn, items, count};
    for (size_t i = 0; i < count; i++) {
        struct mcp_calls_step *step = items[i];
        step->is_connected =
            step->socket >= 0 && poll(&(struct pollfd){step->socket, POLLRDHUP, 0}, 1, 0) <= 0;
        step->at = step->at ?: txn->now;
        step->found = MCP_CALLS_NO_REQUEST;
        step->has_ticket = false;
        if (!step->is_in_doubt)
            step->arrival = MCP_CALLS_UNDECIDED;
    }
    if (count == 0)
        return true;
    if (!lock_agents(steps, err) || !sql_keep_to_indexes(txn, err) ||
        !run_for(steps, ends, NULL,
                 "DELETE FROM mcp_calls c USING" EACH_STEP IS_STEPS_ROW
                 " AND c.holder = step.holder",
                 err) ||
        !run_for(steps, leaves, NULL,
                 "UPDATE mcp_calls c SET held = false, seen_at = greatest(c.seen_at, step.seen_at)"
                 " FROM" EACH_STEP IS_STEPS_ROW " AND c.holder = step.holder",
                 err) ||
        !run_for(steps, confirms, NULL,
                 "UPDATE mcp_calls c SET seen_at = step.seen_at, asked_at = NULL FROM" EACH_STEP
                     IS_STEPS_ROW " AND c.holder = step.holder AND asked_at IS NOT NULL",
                 err))
        return false;
    for (size_t i = 0; i < count; i++)
        if ((items[i]->kind == MCP_CALLS_TAKE && !take(txn, items[i], err)) ||
            (is_undecided(items[i]) && !items[i]->is_connected &&
             !decide_alone(txn, items[i], err)))
            return false;
    return decide_arrivals(steps, err);
}

bool mcp_calls_finish(struct txn *txn, struct mcp_calls_step *const *items, size_t count,
                      struct error *err)
{
    const struct steps steps = {txn, items, count};
    struct rows taken = {0};
    if (!run_for(steps, awaits_decision, NULL,
                 "UPDATE mcp_calls c SET asked_at = now"
                 " FROM (SELECT DISTINCT call, seen_at AS now FROM" EACH_STEP ") AS wanted"
                 " WHERE c.call = wanted.call AND held AND asked_at IS NULL",
                 err) ||
        !run_for(steps, is_added, NULL,
                 "INSERT INTO mcp_calls (call, holder, agent, request_id, held, seen_at)"
                 " SELECT call, next_holder, agent, request_id, true, seen_at"
                 " FROM" EACH_STEP
                 " ON CONFLICT (agent, request_id) DO UPDATE SET holder = excluded.holder",
                 err) ||
        !run_for(steps, rejoins, NULL,
                 "UPDATE mcp_calls c SET holder = step.holder, held = true, joined_at = now(),"
                 " seen_at = step.seen_at, asked_at = NULL FROM" EACH_STEP IS_STEPS_ROW,
                 err) ||
        !run_for(steps, takes_stored_result, &taken,
                 "UPDATE mcp_calls c SET holder = next_holder, held = true, asked_at = NULL"
                 " FROM" EACH_STEP IS_STEPS_ROW
                 " AND c.holder IN (step.holder, next_holder) RETURNING next_holder",
                 err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct mcp_calls_step *step = items[i];
        step->is_in_doubt = step->arrival != MCP_CALLS_UNDECIDED;
        step->has_ticket |= is_added(step) && takes_result(step);
        for (size_t row = 0; takes_stored_result(step) && !step->has_ticket && row < taken.count;
             row++)
            step->has_ticket = str_equal(sql_text(&taken, row, 0), step->ticket);
    }
    return true;
}

bool mcp_calls_list_asked(struct txn *txn, struct str_list *out, struct error *err)
{
    struct str joined = {0};
    return SQL_FIRST_TEXT(txn, &joined, err,
                          "SELECT string_agg(holder, ',' ORDER BY holder) FROM mcp_calls"
                          " WHERE held AND asked_at IS NOT NULL") &&
           sql_split(txn, joined, out, err);
}

bool mcp_calls_drop_forgotten(struct txn *txn, struct error *err)
{
    return SQL(txn, NULL, err,
               "DELETE FROM mcp_calls c WHERE joined_at < now() - interval '1 day' AND NOT EXISTS"
               " (SELECT FROM requests WHERE agent = c.agent AND " SQL_HAS_REQUEST_ID(
                   "c.request_id") " AND (" SQL_REQUEST_IS_OPEN
                                   " OR changed_at > now() - interval '1 day'))");
}
