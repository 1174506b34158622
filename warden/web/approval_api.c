/* The approvals API, for `warden approvals` and for scripts. docs/api.md is its manual. */
#include "warden/policy/sources/origin.h"
#include "warden/request/redact.h"
#include "warden/request/undo.h"
#include "warden/web/handlers.h"

enum { MAX_PAGE = 100 };
#define PAGE_FULL_BYTES (4 * MIB)

/* Oldest first. */
static bool load_waiting(struct exchange *x, struct txn *txn, int64_t most,
                         struct request_rows *out, struct error *err)
{
    int64_t after = 0;
    if (!exchange_query_int(x, "after", 0, INT64_MAX, &after, err) ||
        !txn_begin_snapshot(x->service->store, txn, err) ||
        !requests_waiting(txn, x->account, after, most, out, err))
        return false;
    bool is_masked = false;
    for (size_t i = 0; i < out->count; i++)
        if (!redact_row(txn, &out->items[i], NULL, x->account, &is_masked, err))
            return false;
    return txn_commit(txn, err);
}

bool approval_api_list(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_rows rows = {0};
    int64_t size = MAX_PAGE;
    if (!exchange_query_int(x, "limit", 1, MAX_PAGE, &size, err) ||
        !load_waiting(x, &txn, size + 1, &rows, err))
        return false;

    const struct doc out = exchange_reply_json(x, MHD_HTTP_OK);
    const struct doc list = doc_array(out, "approvals");
    size_t count = 0;
    for (; count < rows.count && count < (size_t)size && doc_size(list) <= PAGE_FULL_BYTES;
         count++) {
        CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
        const struct json *action = NULL;
        if (!request_view_parse(&scratch, rows.items[count].action, &action, err))
            return false;
        const struct doc item = doc_object(list, NULL);
        request_view_put_summary(item, &rows.items[count]);
        doc_value(item, "parameters", json_get(action, "parameters"));
    }
    if (count < rows.count)
        doc_int(out, "next", rows.items[count - 1].seq);
    return true;
}

bool approval_api_show(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_view view = {0};
    if (!request_view_load(x, &txn, &view, err))
        return false;
    if (!view.row)
        return exchange_json_error(x, MHD_HTTP_NOT_FOUND, REQUEST_VIEW_NOT_FOUND);
    const struct doc out = exchange_reply_json(x, MHD_HTTP_OK);
    request_view_put(out, &view);
    if (view.row->status == STATUS_PENDING)
        doc_bool(out, "may_approve",
                 !view.denial.len && quorum_may_decide(&view.quorum, x->account, CHANNEL_API, true,
                                                       &(struct error){0}));
    doc_value(out, "parameters", json_get(view.action, "parameters"));
    doc_value(out, "action", view.action);
    doc_value(out, "preview", view.preview);
    doc_value(out, "changes", view.changes);
    const struct json *origin = NULL;
    if (!origin_parse(&x->arena, view.row->origin, &origin, err))
        return false;
    JSON_EACH (member, origin)
        doc_value(out, member->key.ptr, member);
    doc_value(out, "result", status_is_final(view.row->status) ? view.result : NULL);
    return true;
}

static bool read_names(struct exchange *x, const struct json *list, struct str_list *out,
                       struct error *err)
{
    struct str *names = ARENA_NEW(&x->arena, struct str, list->count, err);
    size_t count = 0;
    if (!names)
        return false;
    JSON_EACH (item, list)
        if (item->type == JSON_STRING)
            names[count++] = item->text;
    *out = (struct str_list){names, count};
    return (list->type == JSON_ARRAY && count == list->count) ||
           fail(err, ERR_INVALID, "\"%s\" is a list of strings", list->key.ptr);
}

/* Strict, because a digest that was misspelt or left empty would otherwise go unchecked. */
static bool read_vote(struct exchange *x, struct vote *vote, struct error *err)
{
    const struct json *body = NULL;
    if (x->body.len == 0)
        return true;
    if (!json_parse(&x->arena, x->body, JSON_REQUEST_DEPTH, &body, err))
        return fail_context(err, "the body is not JSON");
    const struct json *omit = json_get(body, "omit");
    const struct json *unset = json_get(body, "unset");
    vote->edit.set = json_get(body, "set");
    vote->digest = json_get_string(body, "digest");
    vote->preview_digest = json_get_string(body, "preview");
    vote->changes_digest = json_get_string(body, "changes");
    vote->note = json_get_string(body, "note");
    const int known = (vote->digest.len > 0) + (vote->preview_digest.len > 0) +
                      (vote->changes_digest.len > 0) + (vote->note.ptr != NULL) + (omit != NULL) +
                      (unset != NULL) + json_is(vote->edit.set, JSON_OBJECT);
    if (body->type != JSON_OBJECT || body->count != (size_t)known)
        return fail(err, ERR_INVALID,
                    "the body is an object with at most the strings \"digest\", \"preview\", "
                    "\"changes\" and \"note\", the lists \"omit\" and \"unset\", and the object "
                    "\"set\"; a digest is not empty");
    if ((omit && !read_names(x, omit, &vote->omit, err)) ||
        (unset && !read_names(x, unset, &vote->edit.unset, err)))
        return false;
    return !(unset || vote->edit.set) || (vote->approve && !edit_is_empty(vote->edit)) ||
           fail(err, ERR_INVALID,
                "\"set\" and \"unset\" go with an approval, and name at least one parameter");
}

static bool reply(struct exchange *x, struct str id, const struct vote_answer *answer)
{
    if (answer->outcome != VOTE_COUNTED)
        return exchange_json_error(x, request_view_vote_status(answer), answer->text);
    const struct doc out = exchange_reply_json(x, MHD_HTTP_OK);
    doc_string(out, "id", id);
    doc_text(out, "status", status_name(answer->status));
    doc_text(out, "message", answer->text);
    return true;
}

bool approval_api_vote(struct exchange *x, struct error *err)
{
    const bool approve = exchange_verb_is(x, "approve");
    struct vote vote = {
        .id = x->path_arg, .account = x->account->name, .channel = CHANNEL_API, .approve = approve};
    struct vote_answer answer = {0};
    return read_vote(x, &vote, err) && approval_cast(x->service, &vote, &answer, err) &&
           reply(x, edit_is_empty(vote.edit) ? vote.id : str_from(answer.id.text), &answer);
}

bool approval_api_undo(struct exchange *x, struct error *err)
{
    struct vote_answer answer = {0};
    return undo_ask(x->service, x->path_arg, x->account, &answer, err) &&
           reply(x, str_from(answer.id.text), &answer);
}
