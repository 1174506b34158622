#include "warden/store/pruning.h"
#include "warden/store/audit_summary.h"
#include "warden/store/cursor.h"
#include "warden/store/erasure.h"
#include "warden/store/roles.h"

/* Signed records cover this text, so it must never change. */
#define ROW_TEXT                                                                           \
    "ROW(id, agent, request_id, session_id, tool_name, fingerprint, digest, status, rule," \
    " decided_by, parent, result, body, action)::text"
/* The requests that a pruning through $1 takes, with what their rows have left to their events. */
#define CANDIDATES                                                                              \
    "(SELECT id, agent, request_id, session_id, tool_name, fingerprint, status, rule,"          \
    "  decided_by, parent, '' AS body, '' AS action,"                                           \
    "  coalesce(digest, told_digest, '') AS digest, coalesce(result, (SELECT payload"           \
    "   FROM indexed_events WHERE request = r.id AND has_content AND kind = 'request.finished'" \
    "   AND told_result IS NULL LIMIT 1), told_result, '') AS result"                           \
    " FROM requests r JOIN (SELECT request,"                                                    \
    "   min(btrim(member_of(payload, 'digest'), '\"')) FILTER (WHERE " IS_ANSWERED              \
    ") AS told_digest,"                                                                         \
    "   min(CASE WHEN kind = 'request.finished' THEN payload WHEN " IS_ANSWERED                 \
    "    THEN member_of(payload, 'result') END) AS told_result"                                 \
    "  FROM audit_events WHERE block <= $1 GROUP BY 1) AS told ON request = id"                 \
    " WHERE pruned IS NULL) AS candidates"
#define IS_ANSWERED "kind = 'request.received' AND status NOT IN ('', 'pending')"

bool pruning_each_record(struct txn *txn, pruning_record_visitor *visit, void *context,
                         struct error *err)
{
    if (!SQL(txn, NULL, err,
             "DECLARE records NO SCROLL CURSOR FOR SELECT record, 1, through FROM audit_prunes"
             " UNION ALL SELECT record, 2, number FROM audit_erasures ORDER BY 2, 3"))
        return false;
    CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "records");
    while (cursor_next(&cursor, err))
        if (!visit(cursor_text(&cursor, 0), context, err))
            return false;
    return !cursor.failed;
}

bool pruning_visit_rows(struct txn *txn, pruning_row_visitor *visit, void *context,
                        struct error *err)
{
    CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "pruned");
    while (cursor_next(&cursor, err))
        visit(cursor_int(&cursor, 0), cursor_text(&cursor, 1), context);
    return !cursor.failed;
}

bool pruning_each_row(struct txn *txn, int64_t through, pruning_row_visitor *visit, void *context,
                      struct error *err)
{
    return SQL(txn, NULL, err,
               "DECLARE pruned NO SCROLL CURSOR FOR SELECT pruned, " ROW_TEXT " FROM requests"
               " WHERE pruned <> 0 AND $1::bigint IN (0, pruned) ORDER BY pruned, id",
               SQL_INT(through)) &&
           pruning_visit_rows(txn, visit, context, err);
}

bool pruning_each_candidate(struct txn *txn, int64_t through, pruning_row_visitor *visit,
                            void *context, struct error *err)
{
    static const char query[] = "DECLARE pruned NO SCROLL CURSOR FOR SELECT $1::bigint, " ROW_TEXT
                                " FROM " CANDIDATES " ORDER BY id";
    return SQL(txn, NULL, err, query, SQL_INT(through)) &&
           pruning_visit_rows(txn, visit, context, err);
}

bool pruning_check_role(struct txn *txn, struct error *err)
{
    bool may = false;
    return roles_may_rewrite(txn, &may, err) &&
           (may ||
            fail(err, ERR_INVALID, "only the tables' owner can do that; set `postgres_owner`"));
}

bool pruning_find_end(struct txn *txn, int64_t before, bool spare_unsent, int64_t *through,
                      struct error *err)
{
    return SQL_FIRST_INT(
        txn, through, err,
        "WITH in_use AS (SELECT id, prompt FROM requests WHERE pruned IS NULL AND"
        "  (" SQL_REQUEST_IS_OPEN " OR changed_at >= from_ms($1)"
        "  OR id IN (SELECT request FROM grants WHERE expires_at > now())"
        "  OR prompt IN (SELECT key FROM notices WHERE key <> '')))"
        " SELECT max(last) FROM audit_blocks WHERE last < least(9223372036854775807,"
        "  (SELECT min(first) FROM audit_blocks WHERE at >= from_ms($1)),"
        "  (SELECT min(number + 0) FROM audit_places WHERE request IN (SELECT id FROM in_use"
        "   UNION SELECT prompt FROM in_use WHERE prompt <> '')),"
        "  (SELECT sent + 1 FROM audit_topic WHERE $2))",
        SQL_INT(before), SQL_BOOL(spare_unsent));
}

bool pruning_apply(struct txn *txn, const struct pruning_plan *plan, struct error *err)
{
    const struct str through = SQL_INT(plan->through);
    struct rows requests;
    int64_t events = 0, erasure = 0;
    if (!erasure_begin(txn, &erasure, err))
        return false;
    if (erasure != plan->latest_erasure + 1)
        return fail(err, ERR_RETRY, "something was erased while the archive was being written");
    if (!SQL(txn, NULL, err, "INSERT INTO audit_prunes (through, record) VALUES ($1, $2)", through,
             plan->record) ||
        !SQL(txn, NULL, err, "SET LOCAL warden.pruning = on") ||
        !SQL(txn, &requests, err,
             "UPDATE requests SET pruned = $1, event = NULL, digest = candidates.digest,"
             " result = candidates.result, body = '', action = '', findings = '', preview = '',"
             " origin = '', changes = '', changes_summary = '', omitted = ''"
             " FROM " CANDIDATES " WHERE requests.id = candidates.id",
             through) ||
        !SQL_FIRST_INT(txn, &events, err,
                       "WITH places AS (DELETE FROM audit_index WHERE number <= $1),"
                       " gone AS (DELETE FROM audit_blocks WHERE first <= $1 RETURNING first, last)"
                       " SELECT sum(last - first + 1) FROM gone",
                       through) ||
        /* Or a summary that is being written would go on counting the events that went. */
        !SQL(txn, NULL, err, "LOCK audit_books IN SHARE ROW EXCLUSIVE MODE") ||
        !SQL(txn, NULL, err,
             "WITH books AS (DELETE FROM audit_books WHERE book <= $1::bigint / " SQL_BOOK_EVENTS
             ")"
             " DELETE FROM audit_sums WHERE book <= $1::bigint / " SQL_BOOK_EVENTS,
             through))
        return false;
    return (events == plan->events && (int64_t)requests.count == plan->requests) ||
           fail(err, ERR_RETRY, "the oldest events changed while they were being archived");
}
