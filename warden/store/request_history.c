#include "warden/store/request_history.h"
#include "common/json.h"
#include "warden/store/cursor.h"

#define CHOSEN \
    "created_at >= from_ms($1) AND ($2 = '' OR agent = $2) AND body <> '' AND " SQL_REQUEST_IS_OWN

bool request_history_count(struct txn *txn, int64_t since, struct str agent, int64_t *count,
                           struct error *err)
{
    return SQL_FIRST_INT(txn, count, err, "SELECT count(*) FROM requests WHERE " CHOSEN,
                         SQL_INT(since), agent);
}

/* The payload is read here and not by Postgres, whose JSON refuses strings that ours may hold. */
static bool visit_row(const struct cursor *cursor, request_history_visitor *visit, void *context,
                      struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(256 * MIB);
    const struct json *decided = NULL;
    if (!json_parse(&arena, cursor_text(cursor, 8), JSON_MESSAGE_DEPTH, &decided, err))
        return fail_context(err, "the verdict of %s", cursor_text(cursor, 0).ptr);
    const struct request_history_row row = {
        .id = cursor_text(cursor, 0),
        .agent = cursor_text(cursor, 1),
        .session_id = cursor_text(cursor, 2),
        .body = cursor_text(cursor, 3),
        .findings = cursor_text(cursor, 4),
        .sensitive = cursor_text(cursor, 9),
        .listing = cursor_text(cursor, 10),
        .created_at = cursor_int(cursor, 5),
        .status = cursor_text(cursor, 6),
        .was_answered = sql_bool(&cursor->page, cursor->row, 7),
        .session_is_tied = json_get_bool(decided, "tied"),
        .in_cell = json_get_bool(json_get(decided, "action"), "in_cell"),
        .verdict = json_get_string(decided, "verdict"),
        .rule = json_get_string(decided, "rule"),
    };
    return visit(&row, context, err);
}

bool request_history_each(struct txn *txn, int64_t since, struct str agent,
                          request_history_visitor *visit, void *context, struct error *err)
{
    if (!SQL(txn, NULL, err,
             "DECLARE judged NO SCROLL CURSOR FOR"
             " SELECT id, agent, session_id, body, findings, to_ms(created_at), status,"
             "  prompt <> '' AND replaced_by = '' AND decided_by <> '', payload, sensitive,"
             "  CASE changes WHEN '' THEN '' ELSE (SELECT result FROM requests WHERE id = "
             "r.changes) END"
             " FROM requests AS r, LATERAL (SELECT id AS event, payload FROM audit_events"
             "  WHERE request = r.id AND kind IN ('request.received', 'request.decided')"
             "  AND strpos(payload, ',\"rule_set\":\"') > 0 ORDER BY id LIMIT 1) AS decided"
             " WHERE " CHOSEN " ORDER BY created_at, event",
             SQL_INT(since), agent))
        return false;
    CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "judged");
    while (cursor_next(&cursor, err))
        if (!visit_row(&cursor, visit, context, err))
            return false;
    return !cursor.failed;
}
