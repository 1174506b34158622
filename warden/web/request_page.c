/* A request's page, and its two buttons. */
#include "warden/present/describe.h"
#include "warden/web/grant_pages.h"
#include "warden/web/handlers.h"
#include "warden/web/output.h"
#include "warden/web/page.h"
#include "warden/web/preview_card.h"
#include "warden/web/request_context.h"
#include "warden/web/request_view.h"

enum { COLUMN_BYTES = 10 }; /* what fits beside other facts, as a limit does */

static void put_facts(struct buf *data, const char *key, struct facts facts)
{
    json_open(data, key, '[');
    for (const struct fact *fact = facts.items; fact < facts.items + facts.count; fact++) {
        json_open(data, NULL, '{');
        json_put_string(data, "label", fact->label);
        json_put_string(data, "text", fact->text);
        json_put_string(data, "remark", fact->remark);
        json_put_bool(data, "keeps_lines", fact->lines);
        json_put_bool(data, "wide", fact->lines || fact->text.len > COLUMN_BYTES);
        json_close(data, '}');
    }
    json_close(data, ']');
}

static bool put_description(struct exchange *x, struct buf *data, const struct json *action,
                            struct error *err)
{
    struct description description = {0};
    if (!describe_action(&x->arena, action, &description, err))
        return false;
    json_put_bool(data, "runs", json_get(action, "run") != NULL);
    json_put_bool(data, "is_job", json_get(action, "sandbox") != NULL);
    json_put_bool(data, "has_parameters", description.parameters.count > 0);
    put_facts(data, "run_facts", description.run);
    put_facts(data, "parameter_facts", description.parameters);
    put_facts(data, "sandbox_facts", description.sandbox);
    return true;
}

static void put_choices(const struct exchange *x, struct buf *data, const struct request_view *view,
                        int64_t now)
{
    struct error why = {0};
    json_open(data, "waiting", '{');
    page_put_time_left(data, "left", view->row->due_at, now);
    json_put_bool(data, "may_deny",
                  quorum_may_decide(&view->quorum, x->account, CHANNEL_WEB, false, &why));
    json_put_bool(data, "may_approve",
                  quorum_may_decide(&view->quorum, x->account, CHANNEL_WEB, true, &why));
    json_put_text(data, "why_not", why.text);
    json_close(data, '}');
}

bool review_show(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_view view = {0};
    if (!request_view_load(x, &txn, &view, err))
        return false;
    const struct request_row *row = view.row;
    if (!row)
        return page_message(x, MHD_HTTP_NOT_FOUND, "Not found", REQUEST_VIEW_NOT_FOUND, STR(""),
                            err);

    CLEANUP(buf_release) struct buf data = page_begin(x, page_headline(row->status));
    request_view_put_whole(&data, &view);
    preview_card_put(&data, view.preview);
    if (!put_description(x, &data, view.action, err) ||
        !request_context_put(x, &data, &view, err) ||
        !grant_pages_put_offer(x, &data, &view, txn.now, err))
        return false;
    json_put_string(&data, "preview_digest", json_get_string(view.preview, "digest"));
    json_put_bool(&data, "was_pruned", row->digest.len && !row->action.len);
    json_put_bool(&data, "has_origin", row->origin.len > 0);
    json_put_bool(&data, "was_asked", view.quorum.count > 0);
    json_put_bool(&data, "was_decided", row->decided_by.count > 0);
    if (row->decided_by.count && row->prompt.len == 0)
        json_put_text(&data, "unprompted",
                      row->status == STATUS_REJECTED ? "by denying the same action just before"
                                                     : "through a grant");
    json_put_bool(&data, "has_claims",
                  view.request.justification.len || view.request.source_log_line.len);
    page_put_time(&data, "asked", row->created_at);
    page_put_time(&data, "changed", row->changed_at);
    output_put(&data, json_get(view.result, "output"));
    if (row->status == STATUS_PENDING)
        put_choices(x, &data, &view, txn.now);
    else if (!status_is_final(row->status) && !exchange_add_header(x, "Refresh", STR("2"), err))
        return false;
    return page_send(x, MHD_HTTP_OK, "request", &data, err);
}

/* Browsers end the lines of a text area with CR LF. */
static bool read_note(struct exchange *x, struct str *out, struct error *err)
{
    struct str sent = {0};
    if (!exchange_form(x, "note", &sent, err))
        return false;
    CLEANUP(buf_release) struct buf note = buf_with_limit(sent.len + 1);
    for (; sent.len; sent = str_skip(sent, 1))
        if (!str_starts(sent, STR("\r\n")))
            buf_add_byte(&note, sent.ptr[0]);
    return arena_copy_buf(&x->arena, &note, out, err);
}

bool review_cast(struct exchange *x, struct vote vote, struct error *err)
{
    vote.id = x->operand;
    vote.account = x->account->name;
    vote.channel = CHANNEL_WEB;
    if (!exchange_form(x, "digest", &vote.digest, err) ||
        !exchange_form(x, "preview", &vote.preview_digest, err) || !read_note(x, &vote.note, err))
        return false;
    if (vote.digest.len == 0)
        return fail(err, ERR_INVALID, "The form does not name the action that was shown.");

    struct str back = {0};
    struct vote_answer answer = {0};
    if (!approval_cast(x->service, &vote, &answer, err) ||
        !arena_printf(&x->arena, &back, err, "/requests/%s", answer.id.text))
        return false;
    if (answer.outcome == VOTE_COUNTED)
        return answer.is_seen ? exchange_redirect(x, back, err)
                              : page_message(x, MHD_HTTP_OK, "Now for another group to decide",
                                             answer.text, STR(""), err);
    return page_message(x, request_view_vote_status(&answer),
                        vote.approve ? "Not approved" : "Your denial was not recorded", answer.text,
                        answer.is_seen ? back : STR(""), err);
}

bool review_approve(struct exchange *x, struct error *err)
{
    return review_cast(x, (struct vote){.approve = true}, err);
}

bool review_deny(struct exchange *x, struct error *err)
{
    return review_cast(x, (struct vote){.approve = false}, err);
}
