#include "warden/store/audit_scan.h"
#include "warden/store/audit_place.h"
#include "warden/store/cursor.h"
#include "warden/store/recovery.h"

bool audit_scan_chains(struct txn *txn, stored_chain_visitor *visit, void *context,
                       struct error *err)
{
    if (!SQL(txn, NULL, err,
             "DECLARE chains NO SCROLL CURSOR FOR SELECT id, writer, to_ms(started_at),"
             " after_chain, after_hash, after_seq, length, head FROM audit_chains ORDER BY number"))
        return false;
    CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "chains");
    while (cursor_next(&cursor, err)) {
        const struct stored_chain chain = {
            .chain = {.id = cursor_text(&cursor, 0),
                      .writer = cursor_text(&cursor, 1),
                      .started_at = cursor_int(&cursor, 2),
                      .after_chain = cursor_text(&cursor, 3),
                      .after_hash = cursor_text(&cursor, 4),
                      .after_seq = cursor_int(&cursor, 5)},
            .end = {cursor_int(&cursor, 6), chain_hash_from(cursor_text(&cursor, 7))},
        };
        if (!visit(&chain, context, err))
            return false;
    }
    return !cursor.failed;
}

bool audit_scan_chain_end(struct txn *txn, struct str chain, struct chain_mark *end,
                          struct error *err)
{
    struct rows rows = {0};
    if (!SQL(txn, &rows, err, "SELECT length, head FROM audit_chains WHERE id = $1", chain))
        return false;
    *end = (struct chain_mark){0};
    if (rows.count)
        *end = (struct chain_mark){sql_int(&rows, 0, 0), chain_hash_from(sql_text(&rows, 0, 1))};
    return true;
}

/* Payloads are compared as text: Postgres's JSON refuses strings that ours may hold. Within a JSON
 * string every quote is escaped, so a quoted key cannot be an agent's text. */
#define CONFLICTS "DECLARE conflicts NO SCROLL CURSOR FOR "
#define ROWS_WHERE CONFLICTS "SELECT id FROM requests r WHERE pruned IS NULL AND "
#define ROWS_AND_EVENTS_WHERE                                                                 \
    CONFLICTS "SELECT DISTINCT r.id FROM requests r JOIN audit_events e ON e.request = r.id " \
              "WHERE "
#define ITS_EVENT(condition) \
    "EXISTS (SELECT FROM audit_events e WHERE request = r.id AND " condition ")"
#define IS_FIRST "kind IN ('request.received', 'side_job.created', '" RECOVERY_EVENT "')"
#define IS_LAST \
    "(kind = 'request.finished' OR kind = 'request.received' AND e.status NOT IN ('', 'pending'))"
#define DIGEST_KEY "',\"digest\":\"'"
#define DIGEST_TOLD "substr(payload, strpos(payload, " DIGEST_KEY ") + 11, 64)"
#define OWN_ACTION "coalesce(action, '')"
/* The action is taken out first, since its parameters may have any key. */
#define RESULT_TOLD                                                                       \
    "CASE kind WHEN 'request.finished' THEN payload ELSE left(substr("                    \
    " replace(payload, " OWN_ACTION ", ''), strpos(replace(payload, " OWN_ACTION ", '')," \
    " ',\"result\":') + 10), -1) END"
/* How the first event of a request that a person made by a change begins. */
#define AMENDED_START \
    "'{\"request_id\":\"changed-' || request || '\",\"source\":{\"changed_from\":\"'"

static const struct conflict {
    const char *sentence, *query;
} conflicts[] = {
    {"it has no events that tell of its arrival", ROWS_WHERE "NOT " ITS_EVENT(IS_FIRST)},
    {"it is marked as pruned or erased by no record",
     CONFLICTS "SELECT id FROM requests WHERE pruned < 1 OR erased < 1"},
    {"it has events, and its row is missing",
     CONFLICTS "SELECT request FROM audit_events e WHERE " IS_FIRST
               " AND NOT EXISTS (SELECT FROM requests WHERE id = e.request)"},
    {"it is final, and no event has its result",
     ROWS_WHERE "NOT " SQL_REQUEST_IS_OPEN " AND NOT " ITS_EVENT(IS_LAST)},
    /* A side job's event has no status, but a result's own is the first in its text. */
    {"its stored status or result differs from its event", ROWS_AND_EVENTS_WHERE IS_LAST
     " AND erased IS NULL AND (result IS NOT NULL AND pruned IS NULL AND result <> " RESULT_TOLD
     " OR r.status <> coalesce(nullif(e.status, ''),"
     "  split_part(split_part(payload, '\"status\":\"', 2), '\"', 1)))"},
    {"an event cannot be found by its number and its request",
     CONFLICTS "SELECT DISTINCT coalesce(nullif(e.request, ''), p.request, 'with no id')"
               " FROM audit_events e FULL JOIN audit_places p ON number = id"
               " WHERE id IS NOT NULL AND p.request IS DISTINCT FROM e.request"
               " OR NOT has_content AND kind IN (" SQL_CONTENT_KINDS ")"},
    {"its status is not the one that its last step led to", ROWS_WHERE SQL_REQUEST_IS_OPEN
     " AND status IS DISTINCT FROM (SELECT CASE kind WHEN 'request.checking' THEN 'checking'"
     "  WHEN '" RECOVERY_EVENT "' THEN 'checking'"
     "  WHEN 'job.queued' THEN 'queued' WHEN 'job.claimed' THEN 'running' ELSE e.status END"
     "  FROM indexed_events e WHERE request = r.id AND (e.status = 'pending' OR kind IN"
     "  ('request.checking', 'job.queued', 'job.claimed', '" RECOVERY_EVENT "'))"
     "  ORDER BY id DESC LIMIT 1)"},
    {"its agent, id, session or tool differs from its events", ROWS_AND_EVENTS_WHERE IS_FIRST
     " AND (r.agent <> e.agent OR session_id <> session OR tool_name <> tool"
     " OR (parent = '') <> (kind <> 'side_job.created') OR (parent = '' AND erased IS NULL AND NOT"
     " starts_with(payload, '{\"request_id\":' || to_json(request_id) || ',')))"},
    {"its action or digest differs from the one that was judged", ROWS_AND_EVENTS_WHERE
     "pruned IS NULL AND (" IS_FIRST " OR kind = 'request.decided')"
     " AND strpos(payload, " DIGEST_KEY ") > 0"
     " AND (digest <> " DIGEST_TOLD
     "  OR encode(sha256(convert_to(action, 'UTF8')), 'hex') <> " DIGEST_TOLD ")"},
    {"its rule differs from the event that has its result",
     ROWS_AND_EVENTS_WHERE IS_LAST " AND r.rule <> e.rule"},
    {"the people who decided it are others than its events name", ROWS_AND_EVENTS_WHERE
     "decided_by <> approvers AND (" IS_LAST " OR kind = 'job.queued'"
     " AND NOT EXISTS (SELECT FROM indexed_events later WHERE request = r.id"
     " AND id > e.id AND kind IN ('approval.preview_changed', 'job.stale')))"},
    {"it has an approval that counts, though its preview has changed since",
     CONFLICTS "SELECT DISTINCT a.prompt FROM approvals a JOIN requests p ON p.id = a.prompt"
               " JOIN requests r ON r.prompt = a.prompt JOIN audit_events e ON e.request = r.id"
               " WHERE p.pruned IS NULL AND NOT is_void AND (kind = 'approval.preview_changed'"
               "  OR kind = 'approval.given' AND actor = a.account) GROUP BY a.prompt, a.account"
               " HAVING max(e.id) = max(e.id) FILTER (WHERE kind = 'approval.preview_changed')"},
    {"it has an approval of which no event tells",
     CONFLICTS "SELECT DISTINCT p.id FROM approvals a JOIN requests p ON p.id = a.prompt"
               " WHERE p.pruned IS NULL AND NOT EXISTS (SELECT FROM requests r"
               "  JOIN audit_events e ON e.request = r.id WHERE r.prompt = a.prompt"
               "  AND kind = 'approval.given' AND actor = a.account"
               "  AND (coalesce(p.erased, r.erased) IS NOT NULL"
               "   OR strpos(payload, " DIGEST_KEY " || p.digest || '\"') > 0"
               "   AND (NOT on_web OR starts_with(payload, '{\"door\":\"web\"'))"
               "   AND (signin_age_ms IS NULL"
               "    OR strpos(payload, ',\"signin_age_ms\":' || signin_age_ms || ',') > 0)))"},
    {"who changed it, or what it was changed from, differs from its events",
     CONFLICTS "SELECT coalesce(amended, request) FROM amendments FULL JOIN"
               " (SELECT request, payload FROM audit_events WHERE kind = 'request.received'"
               "  AND starts_with(payload, " AMENDED_START ")) AS e ON request = amended"
               " WHERE starts_with(payload, " AMENDED_START " || original"
               "  || '\",\"changed_by\":\"' || account || '\"}') IS NOT TRUE"
               " AND NOT EXISTS (SELECT FROM requests WHERE id = coalesce(amended, request)"
               "  AND (pruned IS NOT NULL OR erased IS NOT NULL))"},
    {"an approval of which its events tell is missing",
     ROWS_AND_EVENTS_WHERE "kind = 'approval.given' AND NOT EXISTS"
                           " (SELECT FROM approvals WHERE prompt = r.prompt AND account = actor)"},
};

bool audit_scan_conflicts(struct txn *txn, conflict_visitor *visit, void *context,
                          struct error *err)
{
    /* They are read to their end, and most give no row. */
    if (!SQL(txn, NULL, err, "SET LOCAL cursor_tuple_fraction = 1"))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(conflicts); i++) {
        if (!SQL(txn, NULL, err, conflicts[i].query))
            return false;
        CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "conflicts");
        while (cursor_next(&cursor, err))
            visit(cursor_text(&cursor, 0), conflicts[i].sentence, context);
        if (cursor.failed)
            return false;
    }
    return true;
}

bool audit_scan_count_requests(struct txn *txn, int64_t *count, struct error *err)
{
    return SQL_FIRST_INT(txn, count, err, "SELECT count(*) FROM requests");
}

/* The ends are read by a second statement, which sees all that those connections committed. */
bool audit_scan_take_ended(struct txn *txn, struct stored_chain **out, size_t *count,
                           struct error *err)
{
    struct rows rows;
    *count = 0;
    if (!SQL(txn, &rows, err,
             "WITH taken AS (INSERT INTO audit_witnessed SELECT id FROM audit_chains c"
             "  WHERE NOT EXISTS (SELECT FROM audit_witnessed WHERE chain = c.id)"
             "  AND backend NOT IN (SELECT pid FROM pg_stat_activity) ORDER BY id LIMIT 500"
             "  ON CONFLICT DO NOTHING RETURNING chain)"
             " SELECT array_agg(chain) FROM taken"))
        return false;
    if (!sql_text(&rows, 0, 0).len)
        return true;
    if (!SQL(txn, &rows, err,
             "SELECT id, length, head FROM audit_chains WHERE id = ANY ($1) ORDER BY number",
             sql_text(&rows, 0, 0)))
        return false;
    *out = ARENA_NEW(&txn->arena, struct stored_chain, rows.count, err);
    if (!*out)
        return false;
    for (; *count < rows.count; ++*count)
        (*out)[*count] = (struct stored_chain){
            .chain.id = sql_text(&rows, *count, 0),
            .end = {sql_int(&rows, *count, 1), chain_hash_from(sql_text(&rows, *count, 2))}};
    return true;
}
