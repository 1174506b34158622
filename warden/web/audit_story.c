/* The pages that tell what happened, oldest first: to one request, and in one session. */
#include "warden/model/change_set.h"
#include "warden/present/describe_changes.h"
#include "warden/web/audit_query.h"
#include "warden/web/audit_rows.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"
#include "warden/web/request_output.h"

enum { CALLS_SHOWN = 100, FILES_SHOWN = 50, LINES_UNFOLDED = 12, BYTES_UNFOLDED = 1000 };

struct story_page {
    struct doc events;
    struct audit_story story;
};

static size_t put_event(void *context, const struct stored_event *event)
{
    const struct story_page *page = context;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RENDER_ARENA_BYTES);
    const struct json *payload = render_parse(&arena, &event->event);
    const struct doc data = audit_rows_add_event(page->events, event);
    doc_bool(data, "was_taken_over", !str_equal(event->event.request, page->story.id));
    doc_bool(data, "was_erased", event->event.erased.len > 0);
    doc_string(data, "side_job", json_get_string(payload, "side_job"));
    doc_string(data, "parent", json_get_string(payload, "parent"));
    const struct doc facts = doc_array(data, "facts");
    if (!payload)
        audit_rows_add_fact(
            facts, STR("payload"),
            &(struct json){.type = JSON_STRING, .text = render_payload(&event->event)});
    JSON_EACH (member, payload) {
        if (member->type != JSON_OBJECT || !str_is_among(member->key, "action output")) {
            audit_rows_add_fact(facts, member->key, member);
            continue;
        }
        JSON_EACH (part, member)
            if (part->type != JSON_STRING || part->text.len)
                audit_rows_add_fact(facts, part->key, part);
    }
    return doc_size(data);
}

struct story_head {
    struct doc list;
    struct str id;
};

static size_t put_head(void *context, const struct request_record *record)
{
    const struct story_head *head = context;
    if (str_equal(record->row.id, head->id))
        audit_rows_add_request(head->list, record);
    return 0;
}

/* The first event may well say "pending". A side job is found by no search, and gets no head. */
static bool put_how_it_stands(struct exchange *x, struct doc data, struct str id, struct error *err)
{
    struct story_head head = {doc_array(data, "now"), id};
    struct audit_query query = {.filter = {.of_requests = true, .viewer = x->account},
                                .requests.oldest_first = true};
    struct audit_query_page page = {&head, .put_request = put_head, .limit = 1};
    request_search_start_at(&query.requests, id);
    return audit_query_fill(x, &query, &page, err);
}

bool audit_story_of_request(struct exchange *x, struct error *err)
{
    CLEANUP(doc_release) struct doc data = page_begin(x, "The story of a request");
    struct story_page out = {.events = doc_array(data, "events")};
    struct audit_query_page page = {&out, .put_event = put_event};
    doc_string(data, "name", x->path_arg);
    if (!audit_query_fill_story(x, &page, &out.story, err))
        return false;
    if (page.count == 0)
        return page_message(x, MHD_HTTP_NOT_FOUND, "Not found", REQUEST_VIEW_NOT_FOUND,
                            STR("/audit"), err);
    struct str agent = {0};
    if (!exchange_query(x, "agent", &agent, err) || !put_how_it_stands(x, data, out.story.id, err))
        return false;
    doc_string(data, "whose", agent);
    doc_int(data, "next", out.story.next);
    return page_send(x, MHD_HTTP_OK, "audit_story", data, err);
}

/* NULL for what cannot be read, since one damaged call must not hide a session. */
static const struct json *parse(struct arena *arena, struct str text)
{
    const struct json *value = NULL;
    struct error ignored = {0};
    return request_view_parse(arena, text, &value, &ignored) ? value : NULL;
}

static bool is_long(struct str text)
{
    return text.len > BYTES_UNFOLDED || str_count(text, STR("\n")) > LINES_UNFOLDED;
}

static void put_files(struct arena *arena, struct doc call, const struct json *changes)
{
    struct changes_description description = {0};
    struct error ignored = {0};
    if (!changes || change_set_is_empty(changes) ||
        !describe_changes(arena, changes, &description, &ignored))
        return;
    doc_string(call, "changes_summary", description.summary);
    const struct doc groups = doc_array(call, "groups");
    for (size_t i = 0; i < CHANGE_GROUP_COUNT; i++) {
        const struct change_group *group = &description.groups[i];
        if (group->count == 0)
            continue;
        CLEANUP(buf_release) struct buf lines = buf_with_limit(RENDER_BYTES);
        describe_change_group(&lines, group, "", FILES_SHOWN);
        const struct doc out = doc_object(groups, NULL);
        doc_text(out, "label", group->heading);
        doc_string(out, "text", str_trim(doc_built(out, &lines)));
        doc_bool(out, "keeps_lines", true);
    }
}

static size_t put_call(void *calls, const struct request_record *record)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(RENDER_ARENA_BYTES);
    const struct doc call = audit_rows_add_request(*(const struct doc *)calls, record);
    const struct doc parameters = doc_array(call, "parameters");
    const struct json *given = parse(&arena, record->parameters);
    doc_bool(call, "has_parameters", json_first(given));
    JSON_EACH (parameter, given)
        audit_rows_add_fact(parameters, parameter->key, parameter);

    const struct json *result = parse(&arena, record->result);
    const struct json *output = json_get(result, "output");
    const struct json *changes = change_set_of(result) ?: parse(&arena, record->changes);
    if (json_first(output)) {
        request_output_put_result(call, result);
        doc_bool(call, "has_no_streams",
                 change_set_of(result) && !json_get_string(output, "stdout").len);
        doc_bool(call, "is_folded",
                 is_long(json_get_string(output, "stdout")) ||
                     is_long(json_get_string(output, "stderr")) || json_get(output, "files") ||
                     change_set_of(result));
    }
    if (!change_set_is_of_rows(changes))
        put_files(&arena, call, changes);
    return doc_size(call);
}

static bool put_total(const struct str *values, int64_t count, void *totals, struct error *err)
{
    (void)err;
    const struct doc total = doc_object(*(const struct doc *)totals, NULL);
    doc_string(total, "status", values[0]);
    doc_int(total, "count", count);
    return true;
}

static bool put_totals(struct exchange *x, struct doc data, const struct search_filter *filter,
                       struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct doc totals = doc_array(data, "totals");
    return txn_begin_snapshot(x->service->store, &txn, err) &&
           search_count(&txn, filter, &(struct grouping){{FACET_STATUS}, 1}, INT64_MAX, put_total,
                        &totals, err);
}

bool audit_story_of_session(struct exchange *x, struct error *err)
{
    struct audit_query query = {.filter.of_requests = true};
    if (!audit_query_read(x, &query, err))
        return false;
    const struct str agent = query.filter.facets[FACET_AGENT];
    const struct str session = query.filter.facets[FACET_SESSION];
    query.filter = (struct search_filter){
        .of_requests = true,
        .facets = {[FACET_AGENT] = agent, [FACET_SESSION] = session},
        .viewer = x->account,
    };
    if (!audit_query_read_place(x, &query, err))
        return false;
    query.requests.oldest_first = true;

    CLEANUP(doc_release) struct doc data = page_begin(x, "A session");
    doc_bool(data, "is_later_page", query.requests.after.text[0]);
    struct doc calls = doc_array(data, "calls");
    struct audit_query_page page = {&calls, .put_request = put_call, .limit = CALLS_SHOWN,
                                    .with_output = true};
    if (session.len && !audit_query_fill(x, &query, &page, err))
        return false;
    if (page.count == 0)
        return page_message(x, MHD_HTTP_NOT_FOUND, "Not found",
                            "There is no such session that this account may see.", STR("/audit"),
                            err);
    doc_string(data, "name", session); /* the viewer sees a call with these names */
    doc_string(data, "whose", agent);
    doc_text(data, "next", audit_query_next(&query).text);
    return put_totals(x, data, &query.filter, err) &&
           page_send(x, MHD_HTTP_OK, "audit_session", data, err);
}
