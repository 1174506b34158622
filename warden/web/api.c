/* The approvals API, for `warden approvals` and for scripts. docs/api.md is its manual. */
#include "warden/store/tokens.h"
#include "warden/web/caller.h"
#include "warden/web/handlers.h"
#include "warden/web/view.h"

enum { MAX_PAGE = 100 };
#define PAGE_FULL_BYTES (4 * MIB)

bool api_guard(struct exchange *x, struct error *err)
{
    if (!caller_identify(x, TOKEN_API, caller_bearer_token(x), err))
        return false;
    if (x->account)
        return true;
    exchange_json_error(x, MHD_HTTP_UNAUTHORIZED,
                        "This needs the API token of an account that is not disabled, as "
                        "\"Authorization: Bearer TOKEN\". `warden user token NAME` makes one.");
    return exchange_add_header(x, "WWW-Authenticate", STR("Bearer"), err);
}

static bool put_item(struct buf *out, const struct request_row *row, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct json *action = NULL;
    if (!view_parse_action(&scratch, row, &action, err))
        return false;
    json_open(out, NULL, '{');
    view_put_summary(out, row, action);
    json_close(out, '}');
    return true;
}

bool api_list(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct view_page page = {0};
    int64_t size = MAX_PAGE;
    if (!exchange_query_int(x, "limit", 1, MAX_PAGE, &size, err) ||
        !view_load_page(x, &txn, size, &page, err))
        return false;

    struct buf *out = exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON);
    json_open(out, NULL, '{');
    json_open(out, "approvals", '[');
    for (size_t i = 0; i < page.rows.count; i++) {
        if (out->len > PAGE_FULL_BYTES) {
            page.next = page.rows.items[i - 1].seq;
            break;
        }
        if (!put_item(out, &page.rows.items[i], err))
            return false;
    }
    json_close(out, ']');
    if (page.next)
        json_put_int(out, "next", page.next);
    json_close(out, '}');
    return true;
}

bool api_show(struct exchange *x, struct error *err)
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
    ballot->note = json_get_string(body, "note");
    if (body->type != JSON_OBJECT ||
        body->count != (size_t)(ballot->digest.len > 0) + (ballot->note.ptr != NULL))
        return fail(err, ERR_INVALID,
                    "the body is an object with at most \"digest\" and \"note\", both strings; "
                    "a digest is not empty");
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

bool api_approve(struct exchange *x, struct error *err)
{
    return decide(x, true, err);
}

bool api_deny(struct exchange *x, struct error *err)
{
    return decide(x, false, err);
}
