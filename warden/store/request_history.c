#include "warden/store/request_history.h"
#include "common/json.h"
#include "warden/store/cursor.h"
#include "warden/store/request_content.h"
#include "warden/store/session_history.h"
#include "warden/store/session_tasks.h"

#define CHOSEN                                                                            \
    "created_at >= from_ms($1) AND ($2 = '' OR agent = $2) AND body IS DISTINCT FROM '' " \
    "AND " SQL_REQUEST_IS_OWN

// clang-format off
static const char declare_judged[] =
    "DECLARE judged NO SCROLL CURSOR FOR WITH " SQL_TASKS_ON_RECORD("$3")
    " SELECT id, agent, session_id, body, findings, to_ms(created_at), status,"
    "  prompt <> '' AND replaced_by = '' AND decided_by <> '', changes, sensitive,"
    "  CASE changes WHEN '' THEN '' ELSE (SELECT result FROM requests WHERE id = r.changes) END,"
    "  CASE WHEN $3 THEN result ELSE '' END, CASE WHEN tied THEN " SQL_TASK_AT("created_at") " END"
    " FROM requests AS r LEFT JOIN tasks ON whose = agent AND session = session_id"
    " WHERE " CHOSEN " ORDER BY created_at,"
    "  coalesce(event, (SELECT min(number + 0) FROM audit_index WHERE request = r.id))";
// clang-format on

bool request_history_count(struct txn *txn, int64_t since, struct str agent, int64_t *count,
                           struct error *err)
{
    return SQL_FIRST_INT(txn, count, err, "SELECT count(*) FROM requests WHERE " CHOSEN,
                         SQL_INT(since), agent);
}

/* A page's requests, then the side jobs that listed their changes; and the requests' verdicts. */
struct page_content {
    struct request_row *rows;
    struct str *verdicts;
};

static bool load_page(const struct cursor *cursor, struct page_content *out, struct error *err)
{
    const struct rows *page = &cursor->page;
    struct arena *arena = &cursor->txn->arena;
    out->rows = ARENA_NEW(arena, struct request_row, 2 * page->count, err);
    out->verdicts = ARENA_NEW(arena, struct str, page->count, err);
    if (!out->rows || !out->verdicts)
        return false;
    struct request_row *listings = out->rows + page->count;
    for (size_t i = 0; i < page->count; i++) {
        out->rows[i] = request_content_none(sql_text(page, i, 0));
        out->rows[i].body = sql_text(page, i, 3);
        out->rows[i].result = sql_text(page, i, 11);
        listings[i] = request_content_none(sql_text(page, i, 8));
        listings[i].result = sql_text(page, i, 10);
    }
    return request_content_load(cursor->txn, (struct request_rows){out->rows, page->count},
                                out->verdicts, err) &&
           request_content_load(cursor->txn, (struct request_rows){listings, page->count}, NULL,
                                err);
}

static bool visit_row(const struct cursor *cursor, const struct page_content *content,
                      request_history_visitor *visit, void *context, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(256 * MIB);
    const struct json *decided = NULL;
    if (!json_parse(&arena, content->verdicts[cursor->row], JSON_MESSAGE_DEPTH, &decided, err))
        return fail_context(err, "the verdict of %s", cursor_text(cursor, 0).ptr);
    struct request_history_row row = {
        .id = cursor_text(cursor, 0),
        .agent = cursor_text(cursor, 1),
        .session_id = cursor_text(cursor, 2),
        .body = content->rows[cursor->row].body,
        .findings = cursor_text(cursor, 4),
        .sensitive = cursor_text(cursor, 9),
        .listing = content->rows[cursor->page.count + cursor->row].result,
        .task = cursor_text(cursor, 12),
        .created_at = cursor_int(cursor, 5),
        .status = cursor_text(cursor, 6),
        .was_answered = sql_bool(&cursor->page, cursor->row, 7),
        .session_is_tied = json_get_bool(decided, "tied"),
        .in_cell = json_get_bool(json_get(decided, "action"), "in_cell"),
        .verdict = json_get_string(decided, "verdict"),
        .rule = json_get_string(decided, "rule"),
    };
    return session_history_output(cursor->txn, &content->rows[cursor->row], &row.output, err) &&
           visit(&row, context, err);
}

bool request_history_each(struct txn *txn, int64_t since, struct str agent, bool with_sources,
                          request_history_visitor *visit, void *context, struct error *err)
{
    if (!SQL(txn, NULL, err, declare_judged, SQL_INT(since), agent, SQL_BOOL(with_sources)))
        return false;
    CLEANUP(cursor_release) struct cursor cursor = cursor_on(txn, "judged");
    struct page_content content = {0};
    while (cursor_next(&cursor, err)) {
        if ((cursor.row == 0 || !content.verdicts) && !load_page(&cursor, &content, err))
            return false;
        if (content.verdicts[cursor.row].len && !visit_row(&cursor, &content, visit, context, err))
            return false;
    }
    return !cursor.failed;
}
