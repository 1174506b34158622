#include "warden/web/request_view.h"
#include "common/clock.h"
#include "warden/present/describe.h"
#include "warden/present/preview_view.h"
#include "warden/request/redact.h"

static bool parse_stored(struct arena *arena, struct str text, const struct json **out,
                         struct error *err)
{
    *out = NULL;
    return text.len == 0 || json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err) ||
           fail(err, ERR_INTERNAL, "reading a stored request: %s", err->text);
}

/* An approval that names no preview counts for a changed one only after this. */
static bool note_reader(struct exchange *x, const struct request_view *view, struct error *err)
{
    const struct request_row *row = view->row;
    if (!view->preview || !row->preview_changed || row->status != STATUS_PENDING ||
        str_list_has(row->preview_readers, x->account->name))
        return true;
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(x->service->store, &txn, err) &&
           requests_add_reader(&txn, row, x->account->name, err) && txn_commit(&txn, err);
}

bool request_view_load(struct exchange *x, struct txn *txn, struct request_view *out,
                       struct error *err)
{
    *out = (struct request_view){0};
    struct request_row *row = NULL;
    bool sees = false;
    if (!txn_begin_snapshot(x->service->store, txn, err) ||
        !audience_sees(txn, x->account, x->operand, &sees, err) ||
        (sees && !requests_get(txn, x->operand, ROW_READ, &row, err)))
        return false;
    if (!row || row->parent.len) /* a side job is no request */
        return txn_commit(txn, err);
    out->row = row;
    /* An invalid request has a page too, with those of its fields that were sound. */
    return (request_parse(&x->arena, row->body, &out->request, err) || err->kind == ERR_INVALID) &&
           redact_row(txn, row, &out->request, x->account, &out->is_masked, err) &&
           (!row->needs.len || quorum_load(txn, row, &out->quorum, err)) &&
           (!accounts_may_act(x->account) || out->is_masked ||
            preview_load(txn, row, &out->preview, err)) &&
           txn_commit(txn, err) && parse_stored(&x->arena, row->action, &out->action, err) &&
           parse_stored(&x->arena, row->result, &out->result, err) && note_reader(x, out, err);
}

static void put_if_any(struct buf *out, const char *key, const struct json *value)
{
    if (value)
        json_put_value(out, key, value);
}

static void put_summary(struct buf *out, const struct request_row *row, const struct json *action)
{
    json_put_string(out, "id", row->id);
    json_put_string(out, "agent", row->agent);
    json_put_string(out, "request_id", row->request_id);
    json_put_optional(out, "session_id", row->session_id);
    json_put_optional(out, "tool_name", row->tool_name);
    put_if_any(out, "parameters", json_get(action, "parameters"));
    json_put_optional(out, "digest", row->digest);
    json_put_text(out, "status", status_name(row->status));
    json_put_optional(out, "rule", row->rule);
    json_put_optional(out, "replaced_by", row->replaced_by);
    json_put_text(out, "created_at", clock_format(row->created_at).text);
    if (row->status == STATUS_PENDING)
        json_put_text(out, "expires_at", clock_format(row->due_at).text);
}

bool request_view_put_item(struct buf *out, const struct request_row *row, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct json *action = NULL;
    if (!parse_stored(&scratch, row->action, &action, err))
        return false;
    json_open(out, NULL, '{');
    put_summary(out, row, action);
    json_close(out, '}');
    return true;
}

void request_view_put_need(struct buf *out, const struct quorum_line *line)
{
    const int64_t missing = line->need.count - (int64_t)line->approvers.count;
    json_put_string(out, "rule", line->need.rule);
    json_put_string(out, "reason", line->need.reason);
    json_put_optional(out, "group", line->need.group);
    json_put_int(out, "count", line->need.count);
    json_put_bool(out, "web_only", line->need.web_only);
    json_put_strings(out, "barred", line->need.barred);
    json_put_strings(out, "approved_by", line->approvers);
    json_put_int(out, "missing", missing > 0 ? missing : 0);
}

void request_view_put_whole(struct buf *out, const struct request_view *view)
{
    put_summary(out, view->row, view->action);
    if (view->is_masked)
        json_put_bool(out, "masked", true);
    put_if_any(out, "action", view->action);
    put_if_any(out, "preview", view->preview);
    if (view->row->origin.len)
        json_put_raw(out, "origin", view->row->origin);
    json_put_optional(out, "justification", view->request.justification);
    json_put_optional(out, "source_log_line", view->request.source_log_line);
    json_open(out, "needs", '[');
    for (size_t i = 0; i < view->quorum.count; i++) {
        json_open(out, NULL, '{');
        request_view_put_need(out, &view->quorum.lines[i]);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_put_strings(out, "decided_by", view->row->decided_by);
    if (status_is_final(view->row->status))
        put_if_any(out, "result", view->result);
}

bool request_view_put_list_item(struct buf *out, const struct list_item *list_item,
                                struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct json *action = NULL;
    struct str brief = {0};
    if (!parse_stored(&scratch, list_item->action, &action, err) ||
        !describe_briefly(&scratch, action, &brief, err))
        return false;
    json_put_string(out, "id", list_item->id);
    json_put_int(out, "seq", list_item->seq);
    json_put_string(out, "agent", list_item->agent);
    json_put_string(out, "tool_name", list_item->tool_name);
    json_put_text(out, "status", status_name(list_item->status));
    json_put_string(out, "brief", brief);
    json_put_int(out, "large_kib", action ? 0 : list_item->action_bytes / (int64_t)KIB);
    return true;
}

unsigned request_view_vote_status(const struct vote_answer *answer)
{
    switch (answer->outcome) {
    case VOTE_COUNTED:
        return MHD_HTTP_OK;
    case VOTE_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case VOTE_STALE:
        return MHD_HTTP_CONFLICT;
    case VOTE_FORBIDDEN:
        break;
    }
    return MHD_HTTP_FORBIDDEN;
}
