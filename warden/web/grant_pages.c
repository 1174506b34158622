/* Giving a grant takes two steps, so that its terms are read back beside the whole action. */
#include "warden/web/grant_pages.h"
#include "common/clock.h"
#include "warden/present/describe.h"
#include "warden/request/grant.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"

enum { PAGE_SIZE = 50 };

static bool read_terms(struct str span, struct str uses, struct grant_terms *out, struct error *err)
{
    *out = (struct grant_terms){0};
    if (!str_to_int(span, &out->span_ms) || out->span_ms <= 0)
        return fail(err, ERR_INVALID, "The form does not say how long the grant is to last.");
    if (uses.len && (!str_to_int(uses, &out->uses) || out->uses <= 0))
        return fail(err, ERR_INVALID, "The number of times has to be a whole number from 1.");
    return true;
}

static void put_span(struct buf *data, const char *key, int64_t ms)
{
    json_open(data, key, '{');
    json_put_int(data, "ms", ms);
    json_put_text(data, "text", clock_format_span(ms).text);
    json_close(data, '}');
}

static void put_choices(struct buf *data, struct grant_terms limit)
{
    static const int64_t spans[] = {15 * MINUTE_MS, HOUR_MS, 8 * HOUR_MS, DAY_MS, 7 * DAY_MS};
    json_open(data, "grant_offer", '{');
    json_open(data, "spans", '[');
    for (size_t i = 0; i < ARRAY_LEN(spans) && spans[i] < limit.span_ms; i++)
        put_span(data, NULL, spans[i]);
    put_span(data, NULL, limit.span_ms);
    json_close(data, ']');
    json_put_int(data, "most_uses", limit.uses);
    json_close(data, '}');
}

bool grant_pages_put_offer(struct exchange *x, struct buf *data, const struct request_view *view,
                           int64_t now, struct error *err)
{
    const struct grant_terms limit = grant_limit(&view->quorum);
    struct error why = {0};
    if (view->row->status != STATUS_PENDING || limit.span_ms == 0 ||
        !quorum_may_decide(&view->quorum, x->account, CHANNEL_WEB, true, &why))
        return true;

    struct str span = {0}, uses = {0};
    if (!exchange_query(x, "for", &span, err) || !exchange_query(x, "uses", &uses, err))
        return false;
    if (span.len == 0) {
        put_choices(data, limit);
        return true;
    }
    struct grant_terms terms = {0};
    if (!read_terms(span, uses, &terms, err) || !grant_is_permitted(&view->quorum, terms, err))
        return false;
    json_open(data, "grant_draft", '{');
    put_span(data, "span", terms.span_ms);
    page_put_time(data, "until", now + terms.span_ms);
    json_put_int(data, "uses", terms.uses);
    json_close(data, '}');
    return true;
}

bool grant_pages_give(struct exchange *x, struct error *err)
{
    struct str span = {0}, uses = {0};
    struct grant_terms terms = {0};
    return exchange_form(x, "for", &span, err) && exchange_form(x, "uses", &uses, err) &&
           read_terms(span, uses, &terms, err) &&
           review_cast(x, (struct vote){.approve = true, .grant = terms}, err);
}

static bool put_item(struct buf *data, const struct grant *grant, int64_t now, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(REQUEST_ARENA_BYTES);
    const struct json *action = NULL;
    struct str brief = {0};
    if (!json_parse(&scratch, grant->action, JSON_MESSAGE_DEPTH, &action, err) ||
        !describe_briefly(&scratch, action, &brief, err))
        return false;
    json_open(data, NULL, '{');
    grant_put_members(data, grant);
    json_put_string(data, "tool", grant->tool_name);
    json_put_optional(data, "session_id", grant->session_id);
    json_put_string(data, "brief", brief);
    page_put_time_left(data, "left", grant->expires_at, now);
    json_close(data, '}');
    return true;
}

bool grant_pages_list(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct grants grants = {0};
    int64_t skip = 0;
    if (!exchange_query_int(x, "skip", 0, INT32_MAX, &skip, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err) ||
        !grants_list(&txn, x->account, skip, PAGE_SIZE + 1, &grants, err) || !txn_commit(&txn, err))
        return false;

    CLEANUP(buf_release) struct buf data = page_begin(x, "Grants");
    json_open(&data, "grants", '[');
    for (size_t i = 0; i < grants.count && i < PAGE_SIZE; i++)
        if (!put_item(&data, &grants.items[i], txn.now, err))
            return false;
    json_close(&data, ']');
    json_put_bool(&data, "may_revoke", accounts_may_act(x->account));
    json_put_int(&data, "next", grants.count > PAGE_SIZE ? skip + PAGE_SIZE : 0);
    return page_send(x, MHD_HTTP_OK, "grants", &data, err);
}

/* Any approver who sees it may, since that can only make the warden ask more. */
bool grant_pages_revoke(struct exchange *x, struct error *err)
{
    if (!accounts_may_act(x->account))
        return page_message(x, MHD_HTTP_FORBIDDEN, "Not revoked",
                            "This account may not revoke grants.", STR("/grants"), err);
    CLEANUP(txn_end) struct txn txn = {0};
    size_t count = 0;
    return txn_begin(x->service->store, &txn, err) &&
           grant_revoke(&txn, (struct grant_choice){.id = x->operand, .viewer = x->account},
                        x->account->name, &count, err) &&
           txn_commit(&txn, err) && exchange_redirect(x, STR("/grants"), err);
}
