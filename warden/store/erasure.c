#include "warden/store/erasure.h"
#include "common/json.h"
#include "warden/policy/request.h"
#include "warden/store/audit.h"
#include "warden/store/connection.h"
#include "warden/store/kept_output.h"

#define IDS "string_to_array($1, ',')"

bool erasure_latest(struct txn *txn, int64_t *number, struct error *err)
{
    return SQL_FIRST_INT(txn, number, err, "SELECT max(number) FROM audit_erasures");
}

bool erasure_begin(struct txn *txn, int64_t *number, struct error *err)
{
    if (!pg_pipeline_lift_timeout(txn, err) ||
        !SQL(txn, NULL, err, "SELECT pg_advisory_xact_lock(" LOCK_ERASE ")") ||
        !erasure_latest(txn, number, err))
        return false;
    ++*number;
    return true;
}

bool erasure_find_named(struct txn *txn, struct str name, struct str agent, struct str_list *ids,
                        struct error *err)
{
    struct str joined = {0};
    return (!request_is_id(name) ||
            SQL_FIRST_TEXT(txn, &joined, err,
                           "SELECT coalesce((SELECT id FROM requests WHERE id = $1"
                           "  AND $2 IN ('', agent)), string_agg(id, ',')) FROM requests"
                           " WHERE " SQL_HAS_REQUEST_ID("$1") " AND $2 IN ('', agent)",
                           name, agent)) &&
           sql_split(txn, joined, ids, err);
}

bool erasure_find_pruned(struct txn *txn, const struct search_filter *filter, struct str_list *ids,
                         struct error *err)
{
    const struct str *facets = filter->facets;
    CLEANUP(buf_release) struct buf quoted = buf_with_limit(MIB);
    json_put_string(&quoted, NULL, filter->text);
    struct str text = {0}, joined = {0};
    *ids = (struct str_list){0};
    if (facets[FACET_ACTOR].len || facets[FACET_KIND].len)
        return true;
    return buf_finish(&quoted, &text, err) &&
           SQL_FIRST_TEXT(
               txn, &joined, err,
               "SELECT string_agg(id, ',') FROM requests WHERE pruned <> 0 AND erased IS NULL"
               " AND $1 IN ('', agent) AND $2 IN ('', session_id) AND $3 IN ('', tool_name)"
               " AND $4 IN ('', status) AND $5 IN ('', rule)"
               " AND ($6 = '' OR $6 = ANY (string_to_array(decided_by, ',')))"
               " AND changed_at >= from_ms($7) AND created_at < from_ms($8)"
               " AND strpos(lower((result || sensitive) COLLATE \"C\"), lower($9 COLLATE \"C\")) > "
               "0",
               facets[FACET_AGENT], facets[FACET_SESSION], facets[FACET_TOOL], facets[FACET_STATUS],
               facets[FACET_RULE], facets[FACET_APPROVER], SQL_INT(filter->since),
               SQL_INT(filter->until ?: ERASURE_ANY_AGE), str_slice(text, 1, text.len - 1)) &&
           sql_split(txn, joined, ids, err);
}

static bool read_numbers(struct txn *txn, const struct rows *rows, struct event_numbers *out,
                         struct error *err)
{
    *out = (struct event_numbers){ARENA_NEW(&txn->arena, int64_t, rows->count, err), rows->count};
    for (size_t i = 0; out->items && i < rows->count; i++)
        out->items[i] = sql_int(rows, i, 0);
    return out->items;
}

/* A request that is still in use is passed over here, and met again at its last event. */
bool erasure_find_expired(struct txn *txn, int64_t settled, struct erasure_plan *plan, bool *more,
                          struct error *err)
{
    struct rows range = {0}, others = {0};
    struct str joined = {0};
    if (!SQL(txn, &range, err,
             "SELECT (SELECT through FROM retention), max(last) FROM (SELECT last,"
             "  bool_or(at >= from_ms($1)) OVER (ORDER BY first) AS is_young,"
             "  sum(last - first + 1) OVER (ORDER BY first) AS events"
             "  FROM (SELECT first, last, at FROM audit_blocks"
             "   WHERE first > (SELECT through FROM retention) ORDER BY first LIMIT 4096) AS next)"
             " AS counted WHERE NOT is_young AND events <= 4096 AND last <= $2",
             SQL_INT(plan->before), SQL_INT(settled)))
        return false;
    const struct str after = sql_text(&range, 0, 0);
    const struct str through = sql_text(&range, 0, 1).len ? sql_text(&range, 0, 1) : after;
    *more = !str_equal(after, through);
    return SQL_FIRST_TEXT(txn, &joined, err,
                          "SELECT string_agg(request, ',') FROM (SELECT request FROM audit_places"
                          "  WHERE number > $1 AND number <= $2 AND request <> ''"
                          " UNION (SELECT id FROM requests WHERE pruned <> 0 AND erased IS NULL"
                          "  AND changed_at < from_ms($3) LIMIT 500000)) AS found",
                          after, through, SQL_INT(plan->before)) &&
           sql_split(txn, joined, &plan->requests, err) &&
           SQL(txn, &others, err,
               "SELECT number FROM audit_index WHERE number > $1 AND number <= $2"
               " AND request || '' = '' ORDER BY number",
               after, through) &&
           read_numbers(txn, &others, &plan->events, err) &&
           (!*more || SQL(txn, NULL, err, "UPDATE retention SET through = $1", through));
}

bool erasure_complete(struct txn *txn, struct erasure_plan *plan, int64_t *left_out,
                      struct error *err)
{
    struct str ids = {0};
    struct rows rows = {0};
    if (!sql_join(txn, plan->requests, &ids, err) ||
        !SQL(txn, &rows, err,
             "WITH going (id) AS (SELECT erasable(" IDS ", $2))"
             " SELECT (SELECT string_agg(id, ',') FROM going), count(*) FROM (SELECT id"
             "  FROM requests WHERE id = ANY (" IDS ") EXCEPT TABLE going) AS staying",
             ids, SQL_INT(plan->before)))
        return false;
    *left_out = sql_int(&rows, 0, 1);
    return sql_split(txn, sql_text(&rows, 0, 0), &plan->requests, err);
}

bool erasure_is_unsent(struct txn *txn, const struct erasure_plan *plan, int64_t since, bool *is,
                       struct error *err)
{
    struct str ids = {0};
    return sql_join(txn, plan->requests, &ids, err) &&
           SQL_ANY(txn, is, err,
                   "SELECT FROM (SELECT letters || '' AS letters FROM parcels"
                   "  WHERE made_at < from_ms($2) OFFSET 0) AS unsent, requests"
                   " WHERE id = ANY (" IDS ") AND position(request_id::bytea IN letters) > 0"
                   " UNION ALL SELECT FROM outbox, requests r WHERE r.id = ANY (" IDS ")"
                   " AND topic = 'results.' || agent AND key = request_id LIMIT 1",
                   ids, SQL_INT(since));
}

bool erasure_find_prunings(struct txn *txn, const struct erasure_plan *plan,
                           struct event_numbers *out, struct error *err)
{
    struct str ids = {0};
    struct rows rows = {0};
    return sql_join(txn, plan->requests, &ids, err) &&
           SQL(txn, &rows, err,
               "SELECT DISTINCT pruned FROM requests WHERE id = ANY (" IDS ") AND pruned <> 0"
               " AND erased IS NULL",
               ids) &&
           read_numbers(txn, &rows, out, err);
}

bool erasure_apply(struct txn *txn, int64_t number, const struct erasure_plan *plan,
                   struct erasure_counts *out, struct error *err)
{
#define CALL(name) "SELECT * FROM " name "($2, " IDS ", string_to_array($3, ',')::bigint[], $4)"
    struct str ids = {0}, events = {0};
    struct rows rows = {0};
    if (!sql_join(txn, plan->requests, &ids, err) ||
        !sql_join_numbers(txn, plan->events.items, plan->events.count, &events, err) ||
        !SQL(txn, &rows, err,
             plan->before == ERASURE_ANY_AGE ? CALL("erase") : CALL("erase_expired"), ids,
             SQL_INT(number), events, SQL_INT(plan->before)))
        return false;
    *out = (struct erasure_counts){sql_int(&rows, 0, 0), sql_int(&rows, 0, 1)};
    return kept_output_drop_erased(txn, number, err) &&
           SQL(txn, NULL, err,
               "UPDATE requests SET traceparent = NULL WHERE erased = $1 AND traceparent <> ''",
               SQL_INT(number));
}

bool erasure_audit_requests(struct txn *txn, int64_t number, struct str actor, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(KIB);
    json_open(&payload, NULL, '{');
    json_put_int(&payload, "erasure", number);
    json_close(&payload, '}');
    struct rows rows = {0};
    if (!SQL(txn, &rows, err,
             "SELECT id, agent, session_id, tool_name, rule FROM requests WHERE erased = $1"
             " AND " SQL_REQUEST_IS_OWN " ORDER BY id",
             SQL_INT(number)))
        return false;
    for (size_t i = 0; i < rows.count; i++) {
        const struct audit_subject subject = {.request = sql_text(&rows, i, 0),
                                              .agent = sql_text(&rows, i, 1),
                                              .actor = actor,
                                              .session = sql_text(&rows, i, 2),
                                              .tool = sql_text(&rows, i, 3),
                                              .rule = sql_text(&rows, i, 4)};
        if (!audit_add(txn, "request.erased", subject, &payload, err))
            return false;
    }
    return true;
}

bool erasure_add_record(struct txn *txn, int64_t number, struct str record, struct error *err)
{
    return SQL(txn, NULL, err, "INSERT INTO audit_erasures VALUES ($1, $2)", SQL_INT(number),
               record);
}

bool erasure_each_row(struct txn *txn, int64_t number, pruning_row_visitor *visit, void *context,
                      struct error *err)
{
    /* Signed records cover this text, so it must never change. */
    return SQL(txn, NULL, err,
               "DECLARE pruned NO SCROLL CURSOR FOR SELECT erased,"
               " ROW(id, agent, request_id, status, fingerprint, digest, body, action, "
               "result)::text"
               " FROM requests WHERE erased IS NOT NULL AND ($1::bigint = 0 OR erased = $1)"
               " ORDER BY erased, id",
               SQL_INT(number)) &&
           pruning_visit_rows(txn, visit, context, err);
}

bool erasure_allow_retention(struct txn *txn, int64_t keep_ms, struct error *err)
{
    return SQL(txn, NULL, err, "UPDATE retention SET keep_ms = nullif($1::bigint, 0)",
               SQL_INT(keep_ms));
}

bool erasure_allowed_retention(struct txn *txn, int64_t *keep_ms, struct error *err)
{
    return SQL_FIRST_INT(txn, keep_ms, err, "SELECT max(keep_ms) FROM retention");
}
