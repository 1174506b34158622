#include "warden/store/requests.h"
#include "warden/store/audit_place.h"
#include "warden/store/connection.h"
#include "warden/store/request_content.h"
#include "warden/store/request_list.h"

#include <inttypes.h>
#include <sodium.h>

/* What read_row() expects. The large columns come last, so that a query can leave them out. */
#define SMALL_COLUMNS                                                                   \
    "id, coalesce(seq, event), agent, traceparent,"                                     \
    " request_id, session_id, tool_name, fingerprint, digest, to_ms(created_at),"       \
    " status, rule, needs, decided_by, action IS NULL, to_ms(changed_at),"              \
    " to_ms(coalesce(due_at, created_at)), pool,"                                       \
    " idempotent, attempt, claim_key, claim_nonce, stop_reason, prompt, replaced_by,"   \
    " parent, side, preview, tied, has_shares, marks, milestones, origin, sensitive,"   \
    " preview_digest, preview_changed, preview_readers, binds, alerted, lost_attempts," \
    " follows_session, changes, changes_summary, omitted, undoes, erased IS NOT NULL"
#define SELECT_WHOLE "SELECT " SMALL_COLUMNS ", findings, body, action, result FROM requests"
#define SELECT_SMALL(result) "SELECT " SMALL_COLUMNS ", '', '', '', " result " FROM requests"
#define SELECT_NAMED SELECT_SMALL("result") " WHERE agent = whose AND " SQL_HAS_REQUEST_ID("name")
#define LIST_1 SQL_LIST("$1")
#define LIST_2 SQL_LIST("$2")

/* An agent that found two requests with the same would only get the first one's answer again. */
enum { FINGERPRINT_DIGITS = 16 };

bool requests_new_id(struct txn *txn, struct str *out, struct error *err)
{
    if (!txn->last_row_id) {
        randombytes_buf(&txn->last_row_id, sizeof txn->last_row_id);
        txn->last_row_id >>= 13; /* leaves room to count in 13 digits */
    }
    return arena_printf(&txn->arena, out, err, "%011" PRIx64 "%013" PRIx64, (uint64_t)txn->now,
                        ++txn->last_row_id);
}

/* Nothing is left to tell a repeat from another request under this id, so nothing is allowed. */
static bool make_up_result(struct txn *txn, struct request_row *row, struct error *err)
{
    struct result result = {.request_id = row->request_id,
                            .status = row->status == STATUS_ALLOWED ? STATUS_EXPIRED : row->status,
                            .rule = row->rule,
                            .decided_by = row->decided_by,
                            .is_erased = true};
    CLEANUP(buf_release) struct buf text = buf_with_limit(RESULT_MAX_BYTES);
    if (!arena_printf(&txn->arena, &result.reason, err,
                      "The request with this id ended as \"%s\", and its content has since been "
                      "erased. It is not carried out again; a new request needs a new request_id.",
                      status_name(row->status)))
        return false;
    result_put(&text, &result);
    return arena_copy_buf(&txn->arena, &text, &row->result, err);
}

static bool read_row(struct txn *txn, const struct rows *rows, size_t i, struct request_row *row,
                     struct error *err)
{
    int column = 0;
    row->is_stored = true;
    row->id = sql_text(rows, i, column++);
    row->seq = sql_int(rows, i, column++);
    row->agent = sql_text(rows, i, column++);
    row->traceparent = sql_text(rows, i, column++);
    row->request_id = sql_text(rows, i, column++);
    row->session_id = sql_text(rows, i, column++);
    row->tool_name = sql_text(rows, i, column++);
    row->fingerprint = sql_text(rows, i, column++);
    row->digest = sql_text(rows, i, column++);
    row->created_at = sql_int(rows, i, column++);
    const struct str status = sql_text(rows, i, column++);
    row->rule = sql_text(rows, i, column++);
    row->needs = sql_text(rows, i, column++);
    const struct str decided_by = sql_text(rows, i, column++);
    row->action_is_recorded = sql_bool(rows, i, column++);
    row->changed_at = sql_int(rows, i, column++);
    row->due_at = sql_int(rows, i, column++);
    row->pool = sql_text(rows, i, column++);
    row->idempotent = sql_bool(rows, i, column++);
    row->attempt = sql_int(rows, i, column++);
    row->claim_key = sql_text(rows, i, column++);
    row->claim_nonce = sql_text(rows, i, column++);
    row->stop_reason = sql_text(rows, i, column++);
    row->prompt = sql_text(rows, i, column++);
    row->replaced_by = sql_text(rows, i, column++);
    row->parent = sql_text(rows, i, column++);
    row->side = sql_text(rows, i, column++);
    row->preview = sql_text(rows, i, column++);
    row->session_is_tied = sql_bool(rows, i, column++);
    row->has_shares = sql_bool(rows, i, column++);
    const struct str marks = sql_text(rows, i, column++);
    const struct str last_runs = sql_text(rows, i, column++);
    row->origin = sql_text(rows, i, column++);
    row->sensitive = sql_text(rows, i, column++);
    row->preview_digest = sql_text(rows, i, column++);
    row->preview_changed = sql_bool(rows, i, column++);
    const struct str readers = sql_text(rows, i, column++);
    row->binds = sql_bool(rows, i, column++);
    const struct str alerted = sql_text(rows, i, column++);
    row->lost_attempts = sql_int(rows, i, column++);
    row->follows_session = sql_bool(rows, i, column++);
    row->changes = sql_text(rows, i, column++);
    row->changes_summary = sql_text(rows, i, column++);
    row->omitted = sql_text(rows, i, column++);
    row->undoes = sql_text(rows, i, column++);
    row->is_erased = sql_bool(rows, i, column++);
    row->findings = sql_text(rows, i, column++);
    row->body = sql_text(rows, i, column++);
    row->action = sql_text(rows, i, column++);
    row->result = sql_text(rows, i, column);
    if (!status_from_name(status, &row->status))
        return fail(err, ERR_INTERNAL, "request %s has the unknown status \"%s\"", row->id.ptr,
                    status.ptr);
    return sql_split(txn, decided_by, &row->decided_by, err) &&
           (!row->is_erased || make_up_result(txn, row, err)) &&
           sql_split(txn, readers, &row->preview_readers, err) &&
           sql_split(txn, alerted, &row->alerted, err) && sql_split(txn, marks, &row->marks, err) &&
           sql_split(txn, last_runs, &row->last_runs, err);
}

static bool read_rows(struct txn *txn, const struct rows *rows, struct request_rows *out,
                      struct error *err)
{
    out->count = rows->count;
    out->items = ARENA_NEW(&txn->arena, struct request_row, rows->count, err);
    for (size_t i = 0; out->items && i < rows->count; i++)
        if (!read_row(txn, rows, i, &out->items[i], err))
            return false;
    return out->items && request_content_load(txn, *out, NULL, err);
}

static bool find_one(struct txn *txn, const char *statement, struct str key,
                     struct request_row **out, struct error *err)
{
    struct rows rows = {0};
    struct request_rows found = {0};
    if (!SQL_OFTEN(txn, &rows, err, statement, key) || !read_rows(txn, &rows, &found, err))
        return false;
    *out = found.count ? found.items : NULL;
    return true;
}

bool requests_get(struct txn *txn, struct str id, enum row_lock lock, struct request_row **out,
                  struct error *err)
{
    *out = NULL;
    return !str_is_name(id, "", sizeof(struct row_id)) ||
           find_one(txn,
                    lock == ROW_LOCK ? SELECT_WHOLE " WHERE id = $1 FOR UPDATE"
                                     : SELECT_WHOLE " WHERE id = $1",
                    id, out, err);
}

bool requests_get_current(struct txn *txn, struct str id, enum row_lock lock,
                          struct request_row **out, struct error *err)
{
    if (!requests_get(txn, id, lock, out, err))
        return false;
    /* Goes round again only if the prompt was taken over once more while we waited for the lock. */
    while (*out && (*out)->replaced_by.len) {
        struct str holder;
        if (!SQL_FIRST_TEXT(
                txn, &holder, err,
                "SELECT id FROM requests WHERE prompt = $1 AND " SQL_REQUEST_HOLDS_PROMPT,
                (*out)->prompt) ||
            !requests_get(txn, holder, lock, out, err))
            return false;
    }
    return true;
}

bool requests_lock_jobs(struct txn *txn, struct str_list ids, struct request_rows *out,
                        struct error *err)
{
    static const char statement[] =
        "SELECT found.* FROM unnest(" LIST_1 ") AS wanted,"
        " LATERAL (" SELECT_SMALL("''") " WHERE id = wanted FOR UPDATE) AS found";
    struct str *sound = ARENA_NEW(&txn->arena, struct str, ids.count, err), joined = {0};
    size_t count = 0;
    for (size_t i = 0; sound && i < ids.count; i++)
        if (str_is_name(ids.items[i], "", sizeof(struct row_id)))
            sound[count++] = ids.items[i];
    struct rows rows = {0};
    return sound && sql_join(txn, str_sort(sound, count), &joined, err) &&
           SQL_OFTEN(txn, &rows, err, statement, joined) && read_rows(txn, &rows, out, err);
}

bool requests_lock_last_prompt(struct txn *txn, struct str digest, struct request_row **out,
                               struct error *err)
{
    return find_one(
        txn,
        SELECT_SMALL(
            "CASE status WHEN 'rejected' THEN result ELSE '' END") " WHERE digest = $1 "
                                                                   "AND " SQL_REQUEST_HOLDS_PROMPT
                                                                   " ORDER BY status = 'pending' "
                                                                   "DESC, changed_at DESC LIMIT 1 "
                                                                   "FOR UPDATE",
        digest, out, err);
}

bool requests_lock_actions(struct txn *txn, struct str_list digests, struct str_list *prompted,
                           struct error *err)
{
    struct str joined = {0};
    struct rows rows = {0};
    return sql_join(txn, digests, &joined, err) &&
           SQL_OFTEN(txn, NULL, err,
                     "SELECT count(pg_advisory_xact_lock(" LOCK_CLASS_ACTION ", key)) FROM (SELECT"
                     " DISTINCT hashtext(unnest(" LIST_1 ")) AS key ORDER BY 1) keys",
                     joined) &&
           SQL_OFTEN(
               txn, &rows, err,
               "SELECT string_agg(asked, ',') FROM unnest(" LIST_1 ") asked,"
               " LATERAL (SELECT FROM requests WHERE digest = asked AND " SQL_REQUEST_HOLDS_PROMPT
               " AND status IN ('pending', 'rejected') LIMIT 1) found",
               joined) &&
           sql_split(txn, sql_text(&rows, 0, 0), prompted, err);
}

bool requests_get_answers(struct txn *txn, const struct request_name *names, size_t count,
                          struct request_rows *out, struct error *err)
{
    struct str *agents = ARENA_NEW(&txn->arena, struct str, count, err);
    struct str *ids = ARENA_NEW(&txn->arena, struct str, count, err);
    if (!agents || !ids)
        return false;
    for (size_t i = 0; i < count; i++) {
        agents[i] = names[i].agent;
        ids[i] = names[i].request_id;
    }
    struct str joined[2];
    struct rows rows = {0};
    return sql_join(txn, (struct str_list){agents, count}, &joined[0], err) &&
           sql_join(txn, (struct str_list){ids, count}, &joined[1], err) &&
           SQL_OFTEN(txn, &rows, err,
                     "SELECT found.* FROM unnest(" LIST_1 ", " LIST_2 ") AS wanted (whose, name),"
                     " LATERAL (" SELECT_NAMED " OFFSET 0) AS found",
                     joined[0], joined[1]) &&
           read_rows(txn, &rows, out, err);
}

bool requests_which_are_final(struct txn *txn, struct str_list ids, struct str_list *out,
                              struct error *err)
{
    struct str joined = {0};
    struct rows rows = {0};
    return sql_join(txn, ids, &joined, err) &&
           SQL(txn, &rows, err,
               "SELECT coalesce(string_agg(id, ','), '') FROM requests"
               " WHERE id = ANY (string_to_array($1, ',')) AND NOT " SQL_REQUEST_IS_OPEN,
               joined) &&
           sql_split(txn, sql_text(&rows, 0, 0), out, err);
}

bool requests_find_undo(struct txn *txn, struct str id, struct str *out, struct error *err)
{
    return SQL_FIRST_TEXT(txn, out, err,
                          "SELECT id FROM requests WHERE undoes = $1 AND undoes <> ''"
                          " AND status IN ('queued', 'running', 'succeeded')",
                          id);
}

bool requests_waiting(struct txn *txn, const struct account *viewer, int64_t after_seq,
                      int64_t limit, struct request_rows *out, struct error *err)
{
    struct str groups = {0};
    struct rows rows = {0};
    return visibility_parameter(txn, viewer, &groups, err) &&
           SQL(txn, &rows, err,
               SELECT_WHOLE " WHERE status = 'pending' AND seq > $1 AND " SQL_IS_VISIBLE(
                   "$3") " ORDER BY seq LIMIT $2",
               SQL_INT(after_seq), SQL_INT(limit), groups) &&
           read_rows(txn, &rows, out, err);
}

bool requests_any_checking(struct txn *txn, bool *any, struct error *err)
{
    return SQL_ANY(txn, any, err, "SELECT 1 FROM requests WHERE status = 'checking' LIMIT 1");
}

#define CHOSEN                                                                                 \
    " AND id <> ALL (string_to_array($2, ',')) ORDER BY due_at, seq LIMIT $3 FOR UPDATE SKIP " \
    "LOCKED"

static bool lock_chosen(struct txn *txn, const char *statement, int64_t time,
                        struct request_choice choice, struct request_rows *out, struct error *err)
{
    struct str except = {0};
    struct rows rows = {0};
    return sql_join(txn, choice.except, &except, err) &&
           SQL(txn, &rows, err, statement, SQL_INT(time), except, SQL_INT(choice.limit)) &&
           read_rows(txn, &rows, out, err);
}

bool requests_lock_checked(struct txn *txn, struct request_choice choice, struct request_rows *out,
                           struct error *err)
{
    return lock_chosen(txn,
                       SELECT_WHOLE " r WHERE status = 'checking' AND (due_at <= from_ms($1) OR NOT"
                                    " EXISTS (SELECT FROM requests WHERE id = r.side"
                                    " AND " SQL_REQUEST_IS_OPEN "))" CHOSEN,
                       txn->now, choice, out, err);
}

bool requests_lock_due(struct txn *txn, struct request_choice choice, struct request_rows *out,
                       struct error *err)
{
    return lock_chosen(
        txn, SELECT_WHOLE " WHERE status IN ('pending', 'queued') AND due_at <= from_ms($1)" CHOSEN,
        txn->now, choice, out, err);
}

bool requests_any_lease_ended(struct txn *txn, bool *any, struct error *err)
{
    return SQL_ANY(txn, any, err,
                   "SELECT FROM requests WHERE status = 'running' AND due_at <= now()"
                   " ORDER BY due_at LIMIT 1");
}

bool requests_lock_lease_ended(struct txn *txn, int64_t until, struct request_choice choice,
                               struct request_rows *out, struct error *err)
{
    return lock_chosen(txn,
                       SELECT_WHOLE " WHERE status = 'running' AND due_at <= from_ms($1)" CHOSEN,
                       until, choice, out, err);
}

bool requests_lock_open(struct txn *txn, struct str agent, struct request_rows *out,
                        struct error *err)
{
    struct rows rows = {0};
    return SQL(txn, &rows, err,
               SELECT_SMALL("''") " WHERE " SQL_REQUEST_IS_OPEN
                                  " AND agent = $1 AND " SQL_REQUEST_IS_OWN
                                  " ORDER BY id FOR UPDATE",
               agent) &&
           read_rows(txn, &rows, out, err);
}

static void add_text_unless(struct buf *copy, bool is_null, struct str text)
{
    if (is_null)
        bulk_null(copy);
    else
        bulk_text(copy, text);
}

static void add_int_unless(struct buf *copy, bool is_null, int64_t number)
{
    if (is_null)
        bulk_null(copy);
    else
        bulk_int(copy, number);
}

/* In the order of add_row(). */
#define INSERTED                                                                                  \
    "requests (id, agent, request_id, session_id, tool_name, fingerprint, status, rule, needs,"   \
    " decided_by, parent, sensitive, prompt, marks,"                                              \
    " traceparent, pool, claim_key, claim_nonce, stop_reason, origin, alerted, milestones,"       \
    " has_shares, idempotent, follows_session, attempt, lost_attempts, event, seq, large_action," \
    " body, action, digest, result, tied, created_at, changed_at, due_at)"

/* A column that no statement compares is NULL if it is empty, false or 0, which reads the same. */
static bool add_row(struct txn *txn, const struct request_row *row, struct buf *copy,
                    struct error *err)
{
    struct str decided_by = {0}, alerted = {0}, marks = {0}, last_runs = {0};
    if (!sql_join(txn, row->decided_by, &decided_by, err) ||
        !sql_join(txn, row->marks, &marks, err) ||
        !sql_join(txn, row->last_runs, &last_runs, err) ||
        !sql_join(txn, row->alerted, &alerted, err))
        return false;
    const bool is_final = status_is_final(row->status);
    const struct str fingerprint = str_slice(row->fingerprint, 0, FINGERPRINT_DIGITS);
    const struct str status = str_from(status_name(row->status));
    const struct str texts[] = {row->id,        row->agent,  row->request_id, row->session_id,
                                row->tool_name, fingerprint, status,          row->rule,
                                row->needs,     decided_by,  row->parent,     row->sensitive,
                                row->prompt,    marks};
    const struct str rare_texts[] = {is_final ? STR("") : row->traceparent,
                                     row->pool,
                                     row->claim_key,
                                     row->claim_nonce,
                                     row->stop_reason,
                                     row->origin,
                                     alerted,
                                     last_runs};
    const bool flags[] = {row->has_shares, row->idempotent, row->follows_session};
    const int64_t numbers[] = {row->attempt, row->lost_attempts,
                               row->first_event ? row->first_event->number : 0,
                               is_final ? 0 : row->seq,
                               row->action.len > LIST_ACTION_BYTES ? (int64_t)row->action.len : 0};

    bulk_row(copy,
             ARRAY_LEN(texts) + ARRAY_LEN(rare_texts) + ARRAY_LEN(flags) + ARRAY_LEN(numbers) + 8);
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        bulk_text(copy, texts[i]);
    for (size_t i = 0; i < ARRAY_LEN(rare_texts); i++)
        add_text_unless(copy, !rare_texts[i].len, rare_texts[i]);
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        add_text_unless(copy, !flags[i], STR("\1"));
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        add_int_unless(copy, !numbers[i], numbers[i]);
    add_text_unless(copy, row->body.len && row->first_event, row->body);
    add_text_unless(copy, row->action_is_recorded, row->action);
    add_text_unless(copy, row->action_is_recorded && is_final, row->digest);
    add_text_unless(copy, row->result.len, row->result);
    bulk_bool(copy, row->session_is_tied);
    bulk_time(copy, txn->now);
    bulk_time(copy, txn->now);
    if (is_final)
        bulk_null(copy);
    else
        bulk_time(copy, row->due_at);
    return true;
}

static bool insert(struct txn *txn, struct request_rows rows, bool leaves_answered,
                   struct error *err)
{
    CLEANUP(buf_release) struct buf copy = buf_with_limit(BULK_BYTES);
    for (struct request_row *row = rows.items; row < rows.items + rows.count; row++) {
        const bool is_answered = status_is_final(row->status) || row->status == STATUS_PENDING;
        if (row->is_stored || (leaves_answered && is_answered))
            continue;
        row->is_stored = true;
        txn->unsettled_rows += row->status == STATUS_NEW ? 1 : -1;
        if (row->first_event) {
            row->first_event->is_named_by_row = true;
            if (!row->first_event->number && !audit_number_places(txn, err))
                return false;
            row->seq = row->first_event->number;
        }
        if (!add_row(txn, row, &copy, err))
            return false;
    }
    return bulk_insert(txn, INSERTED, &copy, err);
}

bool requests_insert(struct txn *txn, struct request_rows rows, struct error *err)
{
    return insert(txn, rows, false, err);
}

bool requests_insert_unanswered(struct txn *txn, struct request_rows rows, struct error *err)
{
    return audit_number_places(txn, err) && insert(txn, rows, true, err);
}

bool requests_insert_or_fail(struct txn *txn, struct request_rows rows, struct error *err)
{
    return SQL_OFTEN(txn, NULL, err, "SET LOCAL lock_timeout = '200ms'") &&
           requests_insert(txn, rows, err);
}

bool requests_add_reader(struct txn *txn, const struct request_row *row, struct str account,
                         struct error *err)
{
    return SQL(txn, NULL, err,
               "UPDATE requests SET preview_readers = concat_ws(',', nullif(preview_readers, ''),"
               " $3::text) WHERE id = $1 AND preview = $2 AND changes = $4"
               " AND status = 'pending'",
               row->id, row->preview, account, row->changes);
}

bool requests_set_sensitive(struct txn *txn, struct request_row *row, struct str sensitive,
                            struct error *err)
{
    row->sensitive = sensitive;
    return SQL(txn, NULL, err, "UPDATE requests SET sensitive = $2 WHERE id = $1", row->id,
               sensitive);
}

bool requests_save_move(struct txn *txn, const struct request_row *row, enum status from,
                        struct error *err)
{
    if (from == STATUS_NEW)
        txn->unsettled_rows += row->is_stored ? -1 : 1;
    else if (!row->is_stored)
        return fail(err, ERR_INTERNAL, "a request has moved twice before it was stored");
    return !row->is_stored ||
           (row->status == STATUS_RUNNING ? requests_save_lease : requests_update)(txn, row, err);
}

/* Around the assignments to the row $1. The statement fails if that request has ended.
 * IS TRUE keeps the planner from scanning the index of open requests for one of them. */
#define UPDATE_OPEN "WITH changed AS (UPDATE requests SET"
#define OR_FAIL                                                                           \
    " WHERE id = $1 AND (status = 'new' OR " SQL_REQUEST_IS_OPEN ") IS TRUE RETURNING 1)" \
    " SELECT must(count(*) = 1, 'request ' || $1 || ' has ended already') FROM changed"

bool requests_save_lease(struct txn *txn, const struct request_row *row, struct error *err)
{
    return SQL_OFTEN(txn, NULL, err,
                     UPDATE_OPEN " status = 'running', changed_at = now(),"
                                 " due_at = from_ms($2), claim_key = $3, claim_nonce = $4" OR_FAIL,
                     row->id, SQL_INT(row->due_at), row->claim_key, row->claim_nonce);
}

bool requests_update(struct txn *txn, const struct request_row *row, struct error *err)
{
    struct str decided_by = {0}, marks = {0}, last_runs = {0}, readers = {0}, alerted = {0};
    return sql_join(txn, row->decided_by, &decided_by, err) &&
           sql_join(txn, row->preview_readers, &readers, err) &&
           sql_join(txn, row->alerted, &alerted, err) && sql_join(txn, row->marks, &marks, err) &&
           sql_join(txn, row->last_runs, &last_runs, err) &&
           SQL_OFTEN(
               txn, NULL, err,
               UPDATE_OPEN
               " status = $2, rule = $3, needs = $4,"
               " decided_by = $5, result = CASE WHEN NOT $6 THEN result END,"
               " action = CASE WHEN digest <> $36 OR $36 = '' THEN action END,"
               " changed_at = now(), due_at = from_ms($7), pool = $8,"
               " idempotent = $9, attempt = $10, claim_key = $11, claim_nonce = $12,"
               " stop_reason = $13, prompt = $14, replaced_by = $15, side = $17, preview = $18,"
               " tied = $20, has_shares = $21, marks = $22, milestones = $23, origin = $24,"
               " preview_digest = $25, preview_changed = $26, preview_readers = $27, binds = $28,"
               " alerted = $29, lost_attempts = $30, follows_session = $31,"
               " changes = $32, changes_summary = $33, omitted = $34, undoes = $35,"
               " findings = coalesce(nullif($19, ''), findings),"
               " seq = coalesce(nullif($16::bigint, 0), seq)" OR_FAIL,
               row->id, str_from(status_name(row->status)), row->rule, row->needs, decided_by,
               SQL_BOOL(row->result.len), SQL_INT(row->due_at), row->pool,
               SQL_BOOL(row->idempotent), SQL_INT(row->attempt), row->claim_key, row->claim_nonce,
               row->stop_reason, row->prompt, row->replaced_by, SQL_INT(row->seq), row->side,
               row->preview, row->findings, SQL_BOOL(row->session_is_tied),
               SQL_BOOL(row->has_shares), marks, last_runs, row->origin, row->preview_digest,
               SQL_BOOL(row->preview_changed), readers, SQL_BOOL(row->binds), alerted,
               SQL_INT(row->lost_attempts), SQL_BOOL(row->follows_session), row->changes,
               row->changes_summary, row->omitted, row->undoes,
               row->action_is_recorded ? row->digest : STR(""));
}
