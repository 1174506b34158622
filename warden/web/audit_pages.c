/* The pages of the audit trail: a search, its counts, and the story of one request. */
#include "common/urlencode.h"
#include "warden/web/audit_query.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"

enum { PAGE_EVENTS_SHOWN = 50, GROUPS_SHOWN = 200 };

static struct doc add_event(const struct doc *events, const struct stored_event *stored)
{
    const struct doc data = doc_object(*events, NULL);
    const struct event *event = &stored->event;
    doc_int(data, "number", stored->number);
    page_put_time(data, "time", event->at);
    doc_string(data, "kind", event->kind);
    doc_string(data, "id", event->request);
    doc_string(data, "agent", event->agent);
    doc_string(data, "tool", event->tool);
    doc_string(data, "actor", event->actor);
    doc_string(data, "status", event->status);
    doc_bool(data, "masked", event->masked.len > 0);
    return data;
}

static size_t put_brief(void *events, const struct stored_event *event)
{
    CLEANUP(buf_release) struct buf summary = buf_with_limit(RENDER_BYTES);
    render_event(&summary, event, RENDER_SUMMARY);
    const struct doc item = add_event(events, event);
    doc_string(item, "summary", str_trim(doc_built(item, &summary)));
    return doc_size(item);
}

static void put_fact(struct doc facts, struct str label, const struct json *value)
{
    const struct doc fact = doc_object(facts, NULL);
    doc_string(fact, "label", label);
    if (value->type == JSON_STRING)
        doc_string(fact, "text", value->text);
    else
        doc_value(fact, "text", value); /* a template shows it as JSON text */
    doc_bool(fact, "keeps_lines", true);
}

static size_t put_whole(void *events, const struct stored_event *event)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RENDER_ARENA_BYTES);
    const struct json *payload = render_parse(&arena, &event->event);
    const struct doc data = add_event(events, event);
    doc_string(data, "side_job", json_get_string(payload, "side_job"));
    doc_string(data, "parent", json_get_string(payload, "parent"));
    const struct doc facts = doc_array(data, "facts");
    if (!payload)
        put_fact(facts, STR("payload"),
                 &(struct json){.type = JSON_STRING, .text = render_payload(&event->event)});
    JSON_EACH (member, payload) {
        if (member->type != JSON_OBJECT || !str_is_among(member->key, "action output")) {
            put_fact(facts, member->key, member);
            continue;
        }
        JSON_EACH (part, member)
            if (part->type != JSON_STRING || part->text.len)
                put_fact(facts, part->key, part);
    }
    return doc_size(data);
}

bool audit_pages_story(struct exchange *x, struct error *err)
{
    CLEANUP(doc_release) struct doc data = page_begin(x, "The story of a request");
    struct doc events = doc_array(data, "events");
    struct audit_query_page page = {.out = &events, .put = put_whole};
    doc_string(data, "name", x->path_arg);
    if (!audit_query_fill_story(x, &page, err))
        return false;
    if (page.count == 0)
        return page_message(x, MHD_HTTP_NOT_FOUND, "Not found", REQUEST_VIEW_NOT_FOUND,
                            STR("/audit"), err);
    struct str agent = {0};
    if (!exchange_query(x, "agent", &agent, err))
        return false;
    doc_string(data, "whose", agent);
    doc_int(data, "next", page.next > 0 ? page.next : 0);
    return page_send(x, MHD_HTTP_OK, "audit_story", data, err);
}

/* The form as it was filled in, and the same as the start of a link. */
static bool put_form(struct exchange *x, struct doc data, const struct grouping *by,
                     struct error *err)
{
    CLEANUP(buf_release) struct buf link = buf_with_limit(EXCHANGE_HEADER_BYTES);
    buf_add_text(&link, "/audit?");
    const struct doc fields = doc_array(data, "fields");
    for (size_t i = 0; i < QUERY_FIELDS; i++) {
        const char *name = query_field_name(i);
        struct str word = {0};
        if (!exchange_query(x, name, &word, err))
            return false;
        const struct doc field = doc_object(fields, NULL);
        doc_text(field, "name", name);
        doc_string(field, "value", word);
        doc_bool(field, "is_time", str_is_among(str_from(name), "since until"));
        if (word.len) {
            buf_printf(&link, "%s=", name);
            url_add_encoded(&link, word);
            buf_add_byte(&link, '&');
        }
    }
    for (size_t i = 0; i < by->count; i++)
        buf_printf(&link, "%s%s%s", i ? "" : "by=", search_facet_name(by->facets[i]),
                   i + 1 < by->count ? "," : "&");
    doc_string(data, "link", doc_built(data, &link));

    const struct doc facets = doc_array(data, "facets");
    for (unsigned facet = 0; facet < FACETS; facet++) {
        const struct doc choice = doc_object(facets, NULL);
        doc_text(choice, "name", search_facet_name(facet));
        doc_bool(choice, "chosen", by->count && by->facets[0] == facet);
    }
    return true;
}

struct table {
    struct doc groups;
    size_t columns, rows;
};

static bool put_group(const struct str *values, int64_t events, void *context, struct error *err)
{
    (void)err;
    struct table *table = context;
    if (++table->rows > GROUPS_SHOWN)
        return true;
    const struct doc group = doc_object(table->groups, NULL);
    doc_strings(group, "values", (struct str_list){values, table->columns});
    doc_int(group, "events", events);
    return true;
}

static bool put_counts(struct exchange *x, struct doc data, const struct grouping *by,
                       struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct search_filter filter = {0};
    const struct doc counts = doc_object(data, "counts");
    const struct doc columns = doc_array(counts, "columns");
    for (size_t i = 0; i < by->count; i++)
        doc_text(columns, NULL, search_facet_name(by->facets[i]));
    struct table table = {.groups = doc_array(counts, "groups"), .columns = by->count};
    if (!audit_query_read_filter(x, &filter, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err) ||
        !search_count(&txn, &filter, by, GROUPS_SHOWN + 1, put_group, &table, err))
        return false;
    doc_int(counts, "cut_at", table.rows > GROUPS_SHOWN ? GROUPS_SHOWN : 0);
    return true;
}

static bool put_found(struct exchange *x, struct doc data, struct error *err)
{
    const struct doc found = doc_object(data, "found");
    struct doc events = doc_array(found, "events");
    struct audit_query_page page = {.out = &events, .put = put_brief, .limit = PAGE_EVENTS_SHOWN};
    if (!audit_query_fill_page(x, &page, err))
        return false;
    doc_bool(found, "has_events", page.count > 0);
    doc_int(found, "next", page.next > 0 ? page.next : 0);
    doc_bool(found, "stopped", page.next > 0 && page.count < PAGE_EVENTS_SHOWN);
    doc_int(found, "most", AUDIT_QUERY_MAX_EVENTS);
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

    CLEANUP(doc_release) struct doc data = page_begin(x, "Audit trail");
    doc_bool(data, "follows", follows.len > 0);
    return put_form(x, data, &by, err) &&
           (by.count ? put_counts(x, data, &by, err) : put_found(x, data, err)) &&
           (!follows.len || exchange_add_header(x, "Refresh", err, "3")) &&
           page_send(x, MHD_HTTP_OK, "audit", data, err);
}
