/* The pages of the audit trail: a search, its counts, and the story of one request. */
#include "common/urlencode.h"
#include "warden/web/audit_query.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"
#include "warden/web/request_view.h"

enum { PAGE_EVENTS_SHOWN = 50, GROUPS_SHOWN = 200 };

static void put_common(struct buf *data, const struct stored_event *stored)
{
    const struct event *event = &stored->event;
    json_put_int(data, "number", stored->number);
    page_put_time(data, "time", event->at);
    json_put_string(data, "kind", event->kind);
    json_put_string(data, "id", event->request);
    json_put_string(data, "agent", event->agent);
    json_put_string(data, "tool", event->tool);
    json_put_string(data, "actor", event->actor);
    json_put_string(data, "status", event->status);
    json_put_bool(data, "masked", event->masked.len > 0);
}

static void put_built(struct buf *data, const char *key, const struct buf *text)
{
    if (text->state != BUF_OK)
        data->state = text->state;
    json_put_string(data, key, str_trim((struct str){text->ptr, text->len}));
}

static void put_brief(struct buf *data, const struct stored_event *event)
{
    CLEANUP(buf_release) struct buf summary = buf_with_limit(RENDER_BYTES);
    render_event(&summary, event, RENDER_SUMMARY);
    json_open(data, NULL, '{');
    put_common(data, event);
    put_built(data, "summary", &summary);
    json_close(data, '}');
}

static void put_fact(struct buf *data, struct str label, const struct json *value)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(RENDER_BYTES);
    json_open(data, NULL, '{');
    json_put_string(data, "label", label);
    if (value->type == JSON_STRING) {
        json_put_string(data, "text", value->text);
    } else {
        json_put_value(&text, NULL, value);
        put_built(data, "text", &text);
    }
    json_put_bool(data, "keeps_lines", true);
    json_close(data, '}');
}

static void put_whole(struct buf *data, const struct stored_event *event)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RENDER_ARENA_BYTES);
    const struct json *payload = render_parse(&arena, &event->event);
    json_open(data, NULL, '{');
    put_common(data, event);
    json_put_string(data, "side_job", json_get_string(payload, "side_job"));
    json_put_string(data, "parent", json_get_string(payload, "parent"));
    json_open(data, "facts", '[');
    if (!payload)
        put_fact(data, STR("payload"),
                 &(struct json){.type = JSON_STRING, .text = render_payload(&event->event)});
    JSON_EACH (member, payload) {
        if (member->type != JSON_OBJECT || !str_is_among(member->key, "action output")) {
            put_fact(data, member->key, member);
            continue;
        }
        JSON_EACH (part, member)
            if (part->type != JSON_STRING || part->text.len)
                put_fact(data, part->key, part);
    }
    json_close(data, ']');
    json_close(data, '}');
}

bool audit_pages_story(struct exchange *x, struct error *err)
{
    CLEANUP(buf_release) struct buf data = page_begin(x, "The story of a request");
    struct audit_query_page page = {.out = &data, .put = put_whole};
    json_put_string(&data, "name", x->operand);
    json_open(&data, "events", '[');
    if (!audit_query_fill_story(x, &page, err))
        return false;
    if (page.count == 0)
        return page_message(x, MHD_HTTP_NOT_FOUND, "Not found", REQUEST_VIEW_NOT_FOUND,
                            STR("/audit"), err);
    json_close(&data, ']');
    struct str agent = {0};
    if (!exchange_query(x, "agent", &agent, err))
        return false;
    json_put_string(&data, "whose", agent);
    json_put_int(&data, "next", page.next > 0 ? page.next : 0);
    return page_send(x, MHD_HTTP_OK, "audit_story", &data, err);
}

/* The form as it was filled in, and the same as the start of a link. */
static bool put_form(struct exchange *x, struct buf *data, const struct grouping *by,
                     struct error *err)
{
    CLEANUP(buf_release) struct buf link = buf_with_limit(EXCHANGE_HEADER_BYTES);
    buf_add_text(&link, "/audit?");
    json_open(data, "fields", '[');
    for (size_t i = 0; i < QUERY_FIELDS; i++) {
        const char *name = query_field_name(i);
        struct str word = {0};
        if (!exchange_query(x, name, &word, err))
            return false;
        json_open(data, NULL, '{');
        json_put_text(data, "name", name);
        json_put_string(data, "value", word);
        json_put_bool(data, "is_time", str_is_among(str_from(name), "since until"));
        json_close(data, '}');
        if (word.len) {
            buf_printf(&link, "%s=", name);
            url_add_encoded(&link, word);
            buf_add_byte(&link, '&');
        }
    }
    json_close(data, ']');
    for (size_t i = 0; i < by->count; i++)
        buf_printf(&link, "%s%s%s", i ? "" : "by=", search_facet_name(by->facets[i]),
                   i + 1 < by->count ? "," : "&");
    put_built(data, "link", &link);

    json_open(data, "facets", '[');
    for (unsigned facet = 0; facet < FACETS; facet++) {
        json_open(data, NULL, '{');
        json_put_text(data, "name", search_facet_name(facet));
        json_put_bool(data, "chosen", by->count && by->facets[0] == facet);
        json_close(data, '}');
    }
    json_close(data, ']');
    return true;
}

struct table {
    struct buf *data;
    size_t columns, rows;
};

static bool put_group(const struct str *values, int64_t events, void *context, struct error *err)
{
    (void)err;
    struct table *table = context;
    if (++table->rows > GROUPS_SHOWN)
        return true;
    json_open(table->data, NULL, '{');
    json_put_strings(table->data, "values", (struct str_list){values, table->columns});
    json_put_int(table->data, "events", events);
    json_close(table->data, '}');
    return true;
}

static bool put_counts(struct exchange *x, struct buf *data, const struct grouping *by,
                       struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct search_filter filter = {0};
    struct table table = {.data = data, .columns = by->count};
    json_open(data, "counts", '{');
    json_open(data, "columns", '[');
    for (size_t i = 0; i < by->count; i++)
        json_put_text(data, NULL, search_facet_name(by->facets[i]));
    json_close(data, ']');
    json_open(data, "groups", '[');
    if (!audit_query_read_filter(x, &filter, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err) ||
        !search_count(&txn, &filter, by, GROUPS_SHOWN + 1, put_group, &table, err))
        return false;
    json_close(data, ']');
    json_put_int(data, "cut_at", table.rows > GROUPS_SHOWN ? GROUPS_SHOWN : 0);
    json_close(data, '}');
    return true;
}

static bool put_found(struct exchange *x, struct buf *data, struct error *err)
{
    struct audit_query_page page = {.out = data, .put = put_brief, .limit = PAGE_EVENTS_SHOWN};
    json_open(data, "found", '{');
    json_open(data, "events", '[');
    if (!audit_query_fill_page(x, &page, err))
        return false;
    json_close(data, ']');
    json_put_bool(data, "has_events", page.count > 0);
    json_put_int(data, "next", page.next > 0 ? page.next : 0);
    json_put_bool(data, "stopped", page.next > 0 && page.count < PAGE_EVENTS_SHOWN);
    json_put_int(data, "most", AUDIT_QUERY_MAX_EVENTS);
    json_close(data, '}');
    return true;
}

static bool open_story(struct exchange *x, struct str id, struct error *err)
{
    CLEANUP(buf_release) struct buf link = buf_with_limit(4 * EXCHANGE_HEADER_BYTES);
    struct str target = {0};
    buf_add_text(&link, "/audit/");
    url_add_encoded(&link, str_trim(id));
    return arena_copy_buf(&x->arena, &link, &target, err) && exchange_redirect(x, target, err);
}

bool audit_pages_search(struct exchange *x, struct error *err)
{
    struct grouping by = {0};
    struct str format = {0}, id = {0}, follows = {0};
    if (!audit_query_read_grouping(x, &by, err) || !exchange_query(x, "format", &format, err) ||
        !exchange_query(x, "id", &id, err) || !exchange_query(x, "follow", &follows, err))
        return false;
    if (str_trim(id).len)
        return open_story(x, id, err);
    if (format.len)
        return (by.count ? audit_api_counts : audit_api_events)(x, err);

    CLEANUP(buf_release) struct buf data = page_begin(x, "Audit trail");
    json_put_bool(&data, "follows", follows.len > 0);
    return put_form(x, &data, &by, err) &&
           (by.count ? put_counts(x, &data, &by, err) : put_found(x, &data, err)) &&
           (!follows.len || exchange_add_header(x, "Refresh", STR("3"), err)) &&
           page_send(x, MHD_HTTP_OK, "audit", &data, err);
}
