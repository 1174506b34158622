/* The buttons of a request's page. */
#include "common/urlencode.h"
#include "warden/request/undo.h"
#include "warden/web/edit_form.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"
#include "warden/web/request_changes.h"
#include "warden/web/session.h"

static bool read_edit(struct exchange *x, struct edit *out, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_view view = {0};
    return request_view_load(x, &txn, &view, err) && edit_form_read(x, view.action, out, err);
}

bool request_page_vote(struct exchange *x, struct error *err)
{
    struct vote vote = {.id = x->path_arg, .account = x->account->name, .channel = CHANNEL_WEB};
    const bool grants = exchange_verb_is(x, "grant");
    const bool changes = exchange_verb_is(x, "change");
    vote.approve = grants || changes || exchange_verb_is(x, "approve");
    if ((grants && !grant_pages_read_terms(x, x->body, &vote.grant, err)) ||
        !exchange_form(x, "digest", &vote.digest, err) ||
        !exchange_form(x, "preview", &vote.preview_digest, err) ||
        !exchange_form(x, "changes", &vote.changes_digest, err) ||
        (vote.approve && !url_fields(&x->arena, x->body, "omit", &vote.omit, err)) ||
        !exchange_form_text(x, "note", &vote.note, err))
        return false;
    if (vote.digest.len == 0)
        return fail(err, ERR_INVALID, "The form does not name the action that was shown.");

    struct error why = {0};
    if (changes && !read_edit(x, &vote.edit, &why))
        return why.kind == ERR_INVALID ? request_page_show_edit(x, why.text, err)
                                       : fail(err, why.kind, "%s", why.text);

    struct str back = {0};
    struct vote_answer answer = {0};
    if ((vote.approve && !session_signed_in_at(x, &vote.signed_in_at, err)) ||
        !approval_cast(x->service, &vote, &answer, err) ||
        !arena_printf(&x->arena, &back, err, "/requests/%s", answer.id.text))
        return false;
    if (answer.wants_signin && !x->sso_name.len)
        return arena_printf(&x->arena, &back, err, "/signin?again=1&next=%s", back.ptr) &&
               exchange_redirect(x, back, err);
    if (changes && answer.outcome == VOTE_INVALID)
        return request_page_show_edit(x, answer.text, err);
    if (changes && answer.outcome == VOTE_COUNTED && !answer.is_seen &&
        answer.status != STATUS_PENDING)
        return exchange_redirect(x, STR("/?handed_on=agent"), err);
    if (answer.outcome == VOTE_COUNTED || answer.is_repeat)
        return exchange_redirect(x, answer.is_seen ? back : STR("/?handed_on=1"), err);
    return page_message(x, request_view_vote_status(&answer),
                        vote.approve ? "This approval did not count" : "This denial did not count",
                        answer.text, answer.is_seen ? back : STR(""), err);
}

bool request_page_offer_undo(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_view view = {0};
    if (!request_view_load(x, &txn, &view, err))
        return false;
    if (!view.may_undo) /* its page says why not */
        return request_page_show(x, err);
    CLEANUP(doc_release) struct doc data = page_begin(x, "Undo");
    request_view_put_summary(data, view.row);
    return request_changes_put(x, data, &view, err) && page_send(x, MHD_HTTP_OK, "undo", data, err);
}

bool request_page_undo(struct exchange *x, struct error *err)
{
    struct vote_answer answer = {0};
    struct str next = {0};
    if (!undo_ask(x->service, x->path_arg, x->account, &answer, err) ||
        !arena_printf(&x->arena, &next, err, "/requests/%s", answer.id.text))
        return false;
    return answer.outcome == VOTE_COUNTED
               ? exchange_redirect(x, next, err)
               : page_message(x, request_view_vote_status(&answer), "Not undone", answer.text,
                              answer.is_seen ? next : STR(""), err);
}
