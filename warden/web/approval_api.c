/* The approvals API, for `warden approvals` and for scripts. docs/api.md is its manual. */
#include "warden/approval/conceal.h"
#include "warden/web/handlers.h"
#include "warden/web/view.h"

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
        if (!conceal_row(txn, &out->items[i], NULL, x->account, &is_masked, err))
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

    struct buf *out = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON);
    json_open(out, NULL, '{');
    json_open(out, "approvals", '[');
    size_t count = 0;
    for (; count < rows.count && count < (size_t)size && out->len <= PAGE_FULL_BYTES; count++)
        if (!view_put_item(out, &rows.items[count], err))
            return false;
    json_close(out, ']');
    if (count < rows.count)
        json_put_int(out, "next", rows.items[count - 1].seq);
    json_close(out, '}');
    return true;
}

bool approval_api_show(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct view view = {0};
    if (!view_load(x, &txn, &view, err))
        return false;
    if (!view.row) {
        exchange_json_error(x, MHD_HTTP_NOT_FOUND, VIEW_NOT_FOUND);
        return true;
    }
    struct buf *out = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON);
    json_open(out, NULL, '{');
    view_put_whole(out, &view);
    json_close(out, '}');
    return true;
}

/* Strict, because a digest that was misspelt or left empty would otherwise go unchecked. */
static bool read_ballot(struct exchange *x, struct ballot *ballot, struct error *err)
{
    const struct json *body = NULL;
    if (x->body.len == 0)
        return true;
    if (!json_parse(&x->arena, x->body, JSON_REQUEST_DEPTH, &body, err))
        return fail_context(err, "the body is not JSON");
    ballot->digest = json_get_string(body, "digest");
    ballot->preview_digest = json_get_string(body, "preview");
    ballot->note = json_get_string(body, "note");
    if (body->type != JSON_OBJECT || body->count != (size_t)(ballot->digest.len > 0) +
                                                        (ballot->preview_digest.len > 0) +
                                                        (ballot->note.ptr != NULL))
        return fail(err, ERR_INVALID,
                    "the body is an object with at most \"digest\", \"preview\" and \"note\", all "
                    "strings; a digest is not empty");
    return true;
}

static bool decide(struct exchange *x, bool approve, struct error *err)
{
    struct ballot ballot = {
        .id = x->operand, .account = x->account->name, .door = DOOR_API, .approve = approve};
    struct ballot_answer answer = {0};
    if (!read_ballot(x, &ballot, err) || !approval_cast(x->service, &ballot, &answer, err))
        return false;
    if (answer.fate != BALLOT_COUNTED) {
        exchange_json_error(x, view_ballot_status(&answer), answer.text);
        return true;
    }
    struct buf *out = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON);
    json_open(out, NULL, '{');
    json_put_string(out, "id", ballot.id);
    json_put_text(out, "status", status_name(answer.status));
    json_put_text(out, "message", answer.text);
    json_close(out, '}');
    return true;
}

bool approval_api_approve(struct exchange *x, struct error *err)
{
    return decide(x, true, err);
}

bool approval_api_deny(struct exchange *x, struct error *err)
{
    return decide(x, false, err);
}
