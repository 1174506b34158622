/* Denying several requests at once, and the page that tells what became of each. */
#include "common/urlencode.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"

enum { MOST_TICKED = 100 };

static bool read_ids(struct exchange *x, struct str fields, struct str_list *ids, struct error *err)
{
    return url_fields(&x->arena, fields, "id", ids, err) &&
           ((ids->count > 0 && ids->count <= MOST_TICKED) ||
            fail(err, ERR_INVALID, "Tick from 1 to %d requests to deny.", MOST_TICKED));
}

/* Each is a vote of its own, so one that is refused does not hold back the others. */
bool inbox_deny(struct exchange *x, struct error *err)
{
    struct vote vote = {.account = x->account->name, .channel = CHANNEL_WEB, .approve = false};
    struct str_list ids = {0};
    struct str back = {0}, next = {0};
    if (!read_ids(x, x->body, &ids, err) || !exchange_form(x, "note", &vote.note, err) ||
        !approval_check_note(vote.note, err) || !exchange_form(x, "back", &back, err))
        return false;

    CLEANUP(buf_release) struct buf target = buf_with_limit(EXCHANGE_HEADER_BYTES);
    buf_add_text(&target, "/denied?back=");
    url_add_encoded(&target, url_is_local(back) ? back : STR("/"));
    for (size_t i = 0; i < ids.count; i++) {
        struct vote_answer answer = {0};
        vote.id = ids.items[i];
        if (!approval_cast(x->service, &vote, &answer, err))
            return false;
        buf_add_text(&target, "&id=");
        url_add_encoded(&target, vote.id);
    }
    return buf_finish(&target, &next, err) && exchange_redirect(x, next, err);
}

static bool put_skipped(struct txn *txn, const struct account *account, struct doc item,
                        const struct request_row *row, struct error *err)
{
    struct request_list found = {0};
    struct quorum quorum = {0};
    struct error why = {0};
    if (!request_list_get(txn, (struct str_list){&row->id, 1}, &found, err) ||
        !request_view_put_list_item(item, found.items, err) || !quorum_load(txn, row, &quorum, err))
        return false;
    doc_text(item, "headline", page_headline(row->status));
    doc_strings(item, "decided_by", row->decided_by);
    if (row->status == STATUS_PENDING &&
        !quorum_may_decide(&quorum, account, CHANNEL_WEB, false, &why))
        doc_text(item, "why_not", why.text);
    return true;
}

/* Adds it to `skipped` unless the account has denied it. */
static bool put_outcome(struct exchange *x, struct str id, struct doc skipped, int64_t *denied,
                        struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_row *row = NULL;
    bool sees = false, stands = false;
    if (!txn_begin_snapshot(x->service->store, &txn, err) ||
        !requests_get_current(&txn, id, ROW_READ, &row, err) ||
        (row && !row->parent.len && !visibility_check(&txn, x->account, row->id, &sees, err)) ||
        (sees && !approval_stands(&txn, row, x->account->name, false, &stands, err)))
        return false;
    if (stands)
        ++*denied;
    else if (!sees)
        doc_text(doc_object(skipped, NULL), "why_not", APPROVAL_NOT_FOUND);
    else if (!put_skipped(&txn, x->account, doc_object(skipped, NULL), row, err))
        return false;
    return txn_commit(&txn, err);
}

bool inbox_show_denied(struct exchange *x, struct error *err)
{
    struct str_list ids = {0};
    struct str back = {0};
    if (!read_ids(x, x->query, &ids, err) || !exchange_query(x, "back", &back, err))
        return false;
    CLEANUP(doc_release) struct doc data = page_begin(x, "Denied");
    const struct doc skipped = doc_array(data, "skipped");
    int64_t denied = 0;
    for (size_t i = 0; i < ids.count; i++)
        if (!put_outcome(x, ids.items[i], skipped, &denied, err))
            return false;
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin_snapshot(x->service->store, &txn, err) ||
        !inbox_put_next(&txn, x->account, data, err) || !txn_commit(&txn, err))
        return false;
    doc_int(data, "denied", denied);
    doc_int(data, "ticked", (int64_t)ids.count);
    doc_bool(data, "any_skipped", denied < (int64_t)ids.count);
    doc_string(data, "back", url_is_local(back) ? back : STR("/"));
    return page_send(x, MHD_HTTP_OK, "denied", data, err);
}
