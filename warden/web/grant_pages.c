/* Giving a grant takes two steps, so that its terms are read back beside the whole action. */
#include "common/clock.h"
#include "common/urlencode.h"
#include "warden/request/grant.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"

enum { PAGE_SIZE = 50 };

bool grant_pages_read_terms(struct exchange *x, struct str fields, struct grant_terms *out,
                            struct error *err)
{
    struct str span = {0}, uses = {0};
    if (!url_field(&x->arena, fields, "for", &span, err) ||
        !url_field(&x->arena, fields, "uses", &uses, err))
        return false;
    *out = (struct grant_terms){0};
    if (!str_to_int(span, &out->span_ms) || out->span_ms <= 0)
        return fail(err, ERR_INVALID, "The form does not say how long the grant is to last.");
    if (uses.len && (!str_to_int(uses, &out->uses) || out->uses <= 0))
        return fail(err, ERR_INVALID, "The number of times has to be a whole number from 1.");
    return true;
}

static void put_span(struct doc data, const char *key, int64_t ms)
{
    const struct doc span = doc_object(data, key);
    doc_int(span, "ms", ms);
    doc_text(span, "text", clock_format_span(ms).text);
}

static void put_choices(struct doc data, struct grant_terms limit)
{
    static const int64_t spans[] = {15 * MINUTE_MS, HOUR_MS, 8 * HOUR_MS, DAY_MS, 7 * DAY_MS};
    const struct doc offer = doc_object(data, "grant_offer");
    const struct doc choices = doc_array(offer, "spans");
    for (size_t i = 0; i < ARRAY_LEN(spans) && spans[i] < limit.span_ms; i++)
        put_span(choices, NULL, spans[i]);
    put_span(choices, NULL, limit.span_ms);
    doc_int(offer, "most_uses", limit.uses);
}

bool grant_pages_put_offer(struct exchange *x, struct doc data, const struct request_view *view,
                           int64_t now, struct error *err)
{
    const struct grant_terms limit = grant_limit(&view->quorum);
    struct error why = {0};
    if (view->row->status != STATUS_PENDING || now >= view->row->due_at || limit.span_ms == 0 ||
        view->row->omitted.len ||
        !quorum_may_decide(&view->quorum, x->account, CHANNEL_WEB, true, &why))
        return true;

    const struct str fields = x->body.len ? x->body : x->query;
    struct str span = {0}, omit = {0}, back = {0};
    if (!url_field(&x->arena, fields, "for", &span, err) || !exchange_form(x, "back", &back, err) ||
        !exchange_form(x, "omit", &omit, err))
        return false;
    if (span.len == 0 || omit.len || back.len) {
        doc_bool(data, "grant_would_omit", omit.len);
        put_choices(data, limit);
        return true;
    }
    struct grant_terms terms = {0};
    if (!grant_pages_read_terms(x, fields, &terms, err) ||
        !grant_is_permitted(&view->quorum, terms, err))
        return false;
    const struct doc draft = doc_object(data, "grant_draft");
    put_span(draft, "span", terms.span_ms);
    page_put_time(draft, "until", now + terms.span_ms);
    doc_int(draft, "uses", terms.uses);
    return true;
}

static bool put_item(struct exchange *x, struct doc data, const struct grant *grant, int64_t now,
                     struct error *err)
{
    const char *obstacle = NULL;
    if (!grant_find_obstacle(x->service, grant, &obstacle, err))
        return false;
    const struct doc item = doc_object(data, NULL);
    doc_optional(item, "obstacle", str_from(obstacle));
    doc_string(item, "grant", grant->id);
    doc_string(item, "account", grant->account);
    doc_string(item, "agent", grant->agent);
    doc_string(item, "given_on", grant->request);
    doc_int(item, "uses", grant->uses);
    doc_int(item, "used", grant->used);
    doc_string(item, "tool", grant->tool_name);
    doc_optional(item, "session_id", grant->session_id);
    page_put_time_left(item, "left", grant->expires_at, now);
    return request_view_put_brief(item, grant->action, err);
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

    CLEANUP(doc_release) struct doc data = page_begin(x, "Grants");
    const struct doc list = doc_array(data, "grants");
    for (size_t i = 0; i < grants.count && i < PAGE_SIZE; i++)
        if (!put_item(x, list, &grants.items[i], txn.now, err))
            return false;
    doc_bool(data, "may_revoke", accounts_may_act(x->account));
    doc_int(data, "next", grants.count > PAGE_SIZE ? skip + PAGE_SIZE : 0);
    return page_send(x, MHD_HTTP_OK, "grants", data, err);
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
           grant_revoke(&txn, (struct grant_choice){.id = x->path_arg, .viewer = x->account},
                        x->account->name, &count, err) &&
           txn_commit(&txn, err) && exchange_redirect(x, STR("/grants"), err);
}
