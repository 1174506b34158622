#include "warden/web/request_view.h"
#include "common/clock.h"
#include "warden/model/change_set.h"
#include "warden/model/mask.h"
#include "warden/present/changes_view.h"
#include "warden/present/describe.h"
#include "warden/present/preview_view.h"
#include "warden/request/decision.h"
#include "warden/request/redact.h"
#include "warden/request/undo.h"
#include "warden/store/job_output.h"

bool request_view_parse(struct arena *arena, struct str text, const struct json **out,
                        struct error *err)
{
    *out = NULL;
    return text.len == 0 || json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err) ||
           fail(err, ERR_INTERNAL, "reading a stored request: %s", err->text);
}

/* An approval that names no preview or change set counts for a changed one only after this. */
static bool note_reader(struct exchange *x, const struct request_view *view, struct error *err)
{
    const struct request_row *row = view->row;
    if ((!view->preview && !view->changes) || !row->preview_changed ||
        row->status != STATUS_PENDING || str_list_has(row->preview_readers, x->account->name))
        return true;
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(x->service->store, &txn, err) &&
           requests_add_reader(&txn, row, x->account->name, err) && txn_commit(&txn, err);
}

static bool load_undo(struct txn *txn, const struct account *account, struct request_view *view,
                      struct error *err)
{
    struct undo_status status = {0};
    struct request_row *undo = NULL;
    if (!undo_status(txn, view->row, account, &status, err) ||
        (status.undone_by.len && !requests_get(txn, status.undone_by, ROW_READ, &undo, err)))
        return false;
    view->may_undo = status.may_undo;
    view->undo = undo;
    return true;
}

/* A database's rows are for those who could approve the change. Others get the counts. */
static bool withhold_rows(struct txn *txn, const struct account *account, struct request_view *view,
                          struct error *err)
{
    bool may_approve = true;
    return !change_set_is_of_rows(view->changes) ||
           ((!view->row->needs.len ||
             redact_could_approve(txn, view->row, account, &may_approve, err)) &&
            (may_approve ||
             change_set_remainder(&txn->arena, view->changes, NULL, &view->changes, err)));
}

static bool demands_the_same(const struct quorum *a, const struct quorum *b)
{
    bool same = a->count == b->count && a->missing == b->missing;
    for (size_t i = 0; same && i < a->count; i++) {
        const struct approval_need *was = &a->lines[i].need, *is = &b->lines[i].need;
        same = str_equal(was->group, is->group) && was->count == is->count &&
               was->web_only == is->web_only && was->barred.count == is->barred.count &&
               was->signed_in_within_ms == is->signed_in_within_ms;
    }
    return same;
}

/* What the last approval would meet. Judging has to be rolled back, so it is done apart. */
static bool foresee(struct exchange *x, struct outlook *out, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct outlook outlook = {0};
    return txn_begin(x->service->store, &txn, err) &&
           request_foresee(x->service, &txn, x->path_arg, &outlook, err) &&
           arena_copy(&x->arena, outlook.denial, &out->denial, err) &&
           arena_copy(&x->arena, outlook.needs, &out->needs, err);
}

static void release_txn(void *txn)
{
    txn_end(txn);
}

static bool load_outlook(struct exchange *x, struct request_view *view, struct error *err)
{
    const struct str hidden = view->is_masked ? view->row->sensitive : STR("");
    struct outlook outlook = {0};
    if (!foresee(x, &outlook, err) || !mask_text(&x->arena, hidden, &outlook.denial, err) ||
        !mask_json(&x->arena, hidden, &outlook.needs, err))
        return false;
    view->denial = outlook.denial;
    if (outlook.needs.len == 0 || str_equal(outlook.needs, view->row->needs))
        return true;
    struct approvals given = {0};
    struct txn *txn = ARENA_NEW(&x->arena, struct txn, 1, err); /* it holds the terms' memory */
    if (!txn || !arena_own(&x->arena, release_txn, txn, err))
        return false;
    if (!txn_begin_snapshot(x->service->store, txn, err) ||
        !approvals_of(txn, view->row->prompt, &given, err) ||
        !quorum_count(txn, outlook.needs, given, &view->new_terms, err) || !txn_commit(txn, err)) {
        txn_end(txn);
        return false;
    }
    if (demands_the_same(&view->quorum, &view->new_terms))
        view->new_terms = (struct quorum){0};
    return true;
}

bool request_view_load(struct exchange *x, struct txn *txn, struct request_view *out,
                       struct error *err)
{
    *out = (struct request_view){0};
    struct request_row *row = NULL;
    bool sees = false;
    if (!txn_begin_snapshot(x->service->store, txn, err) ||
        !visibility_check(txn, x->account, x->path_arg, &sees, err) ||
        (sees && !requests_get(txn, x->path_arg, ROW_READ, &row, err)))
        return false;
    if (!row || row->parent.len) /* a side job is no request */
        return txn_commit(txn, err);
    out->row = row;
    /* An invalid request has a page too, with those of its fields that were sound. */
    return (request_parse(&x->arena, row->body, &out->request, err) || err->kind == ERR_INVALID) &&
           redact_row(txn, row, &out->request, x->account, &out->is_masked, err) &&
           amendments_of(txn, row->id, &out->made_by, &out->ended_by, err) &&
           (!row->needs.len || (out->made_by.account.len && !row->prompt.len) ||
            quorum_load(txn, row, &out->quorum, err)) &&
           (!accounts_may_act(x->account) || out->is_masked ||
            (preview_load(txn, row, &out->preview, err) &&
             changes_load(txn, row, &out->changes, err) &&
             withhold_rows(txn, x->account, out, err))) &&
           (row->status != STATUS_RUNNING || out->is_masked ||
            job_output_get(txn, row->id, &out->printed, err)) &&
           load_undo(txn, x->account, out, err) && txn_commit(txn, err) &&
           request_view_parse(&x->arena, row->action, &out->action, err) &&
           request_view_parse(&x->arena, row->result, &out->result, err) &&
           (row->status != STATUS_PENDING || load_outlook(x, out, err)) && note_reader(x, out, err);
}

void request_view_put_summary(struct doc out, const struct request_row *row)
{
    doc_string(out, "id", row->id);
    doc_string(out, "agent", row->agent);
    doc_string(out, "request_id", row->request_id);
    doc_optional(out, "session_id", row->session_id);
    doc_optional(out, "tool_name", row->tool_name);
    doc_optional(out, "digest", row->digest);
    doc_text(out, "status", status_name(row->status));
    doc_optional(out, "rule", row->rule);
    doc_optional(out, "replaced_by", row->replaced_by);
    doc_optional(out, "changes_summary", row->changes_summary);
    doc_text(out, "created_at", clock_format(row->created_at).text);
    if (row->status == STATUS_PENDING)
        doc_text(out, "expires_at", clock_format(row->due_at).text);
}

void request_view_put_need(struct doc out, const struct quorum_line *line)
{
    const int64_t missing = line->need.count - (int64_t)line->approvers.count;
    doc_string(out, "rule", line->need.rule);
    doc_string(out, "reason", line->need.reason);
    doc_optional(out, "group", line->need.group);
    doc_int(out, "count", line->need.count);
    doc_bool(out, "web_only", line->need.web_only);
    if (line->need.signed_in_within_ms)
        doc_text(out, "signed_in_within", clock_format_span(line->need.signed_in_within_ms).text);
    doc_strings(out, "barred", line->need.barred);
    doc_strings(out, "approved_by", line->approvers);
    doc_int(out, "missing", missing > 0 ? missing : 0);
}

/* Member by member, since a page cannot look into a doc_value(). */
static void put_printed(struct doc out, const struct json *printed)
{
    doc_string(out, "stdout", json_get_string(printed, "stdout"));
    doc_string(out, "stderr", json_get_string(printed, "stderr"));
    if (json_get(printed, "cut"))
        doc_value(out, "cut", json_get(printed, "cut"));
}

void request_view_put(struct doc out, const struct request_view *view)
{
    request_view_put_summary(out, view->row);
    if (view->is_masked)
        doc_bool(out, "masked", true);
    if (view->printed)
        put_printed(doc_object(out, "printed"), view->printed);
    doc_optional(out, "justification", view->request.justification);
    doc_optional(out, "source_log_line", view->request.source_log_line);
    const struct doc needs = doc_array(out, "needs");
    for (size_t i = 0; i < view->quorum.count; i++)
        request_view_put_need(doc_object(needs, NULL), &view->quorum.lines[i]);
    doc_optional(out, "rules_now_deny", view->denial);
    if (view->new_terms.count) {
        const struct doc now = doc_array(out, "rules_now_need");
        for (size_t i = 0; i < view->new_terms.count; i++)
            request_view_put_need(doc_object(now, NULL), &view->new_terms.lines[i]);
    }
    doc_optional(out, "changed_from", view->made_by.original);
    doc_optional(out, "changed_by", view->made_by.account);
    doc_optional(out, "changed_to", view->ended_by.amended);
    doc_strings(out, "decided_by", view->row->decided_by);
    doc_optional(out, "undoes", view->row->undoes);
    if (view->may_undo)
        doc_bool(out, "may_undo", true);
    if (view->undo)
        doc_string(out, "undo", view->undo->id);
    if (view->undo && view->undo->status == STATUS_SUCCEEDED && view->undo->decided_by.count)
        doc_string(out, "undone_by", view->undo->decided_by.items[0]);
}

bool request_view_put_brief(struct doc out, struct str stored_action, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct json *action = NULL;
    struct str brief = {0};
    if (!request_view_parse(&scratch, stored_action, &action, err) ||
        !describe_briefly(&scratch, action, &brief, err))
        return false;
    doc_string(out, "brief", brief);
    return true;
}

bool request_view_put_list_item(struct doc out, const struct list_item *item, struct error *err)
{
    doc_string(out, "id", item->id);
    doc_int(out, "seq", item->seq);
    doc_string(out, "agent", item->agent);
    doc_string(out, "tool_name", item->tool_name);
    doc_text(out, "status", status_name(item->status));
    doc_string(out, "changes_summary", item->changes_summary);
    doc_int(out, "large_kib", item->action.len ? 0 : item->action_bytes / (int64_t)KIB);
    return request_view_put_brief(out, item->action, err);
}

unsigned request_view_vote_status(const struct vote_answer *answer)
{
    switch (answer->outcome) {
    case VOTE_COUNTED:
        return MHD_HTTP_OK;
    case VOTE_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case VOTE_INVALID:
        return MHD_HTTP_BAD_REQUEST;
    case VOTE_STALE:
        return MHD_HTTP_CONFLICT;
    case VOTE_FORBIDDEN:
        break;
    }
    return MHD_HTTP_FORBIDDEN;
}
