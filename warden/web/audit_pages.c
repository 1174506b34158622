/* The page on which the audit trail is searched and counted. */
#include "common/text.h"
#include "common/urlencode.h"
#include "warden/store/request_events.h"
#include "warden/web/audit_api.h"
#include "warden/web/audit_rows.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"

#include <ctype.h>

enum { ROWS_SHOWN = 50, GROUPS_SHOWN = 200 };

struct field {
    const char *name, *label;
    const char *unset; /* of a list: what its first choice says; or NULL if it is no list */
    const char *example;
    bool is_folded; /* unless one of these is filled in, so that a phone has room for results */
};

static const struct field fields[] = {
    {"text", .label = "Text"},
    {"status", .label = "Status", .unset = "Any"},
    {"agent", .label = "Agent"},
    {"since", .label = "Since", .example = "2h, or a day"},
    {"until", .label = "Until", .example = "2026-01-31"},
    {"by", .label = "Count by", .unset = "List them"},
    {"session", .label = "Session", .is_folded = true},
    {"tool", .label = "Tool", .is_folded = true},
    {"rule", .label = "Rule", .is_folded = true},
    {"approver", .label = "Approver", .is_folded = true},
    {"actor", .label = "Actor", .is_folded = true},
    {"kind", .label = "Kind", .unset = "Any", .is_folded = true},
    {"id", .label = "Or open an id", .is_folded = true},
};

static struct str_list choices_of(const struct field *field, bool of_requests,
                                  struct str room[static FACETS])
{
    if (str_is(str_from(field->name), "status"))
        return query_statuses(of_requests);
    if (str_is(str_from(field->name), "kind"))
        return query_kinds();
    size_t count = 0;
    for (unsigned facet = 0; facet < FACETS; facet++)
        if (!of_requests || (facet != FACET_ACTOR && facet != FACET_KIND))
            room[count++] = str_from(search_facet_name(facet));
    return (struct str_list){room, count};
}

static void put_choice(struct doc list, struct str word, bool is_chosen)
{
    const struct doc choice = doc_object(list, NULL);
    doc_string(choice, "word", word);
    doc_bool(choice, "chosen", is_chosen);
}

/* A word from the address that the list lacks is added to it, so that the form stays as it was. */
static void put_choices(struct doc field, struct str_list choices, struct str word)
{
    const struct doc list = doc_array(field, "choices");
    bool is_listed = word.len == 0;
    for (size_t i = 0; i < choices.count; i++) {
        const bool is_chosen = str_is_caseless(word, choices.items[i].ptr);
        put_choice(list, choices.items[i], is_chosen);
        is_listed |= is_chosen;
    }
    if (!is_listed)
        put_choice(list, word, true);
}

/* The form as it was filled in, and its filters as the start of a link. `problem` may be empty. */
static bool put_form(struct exchange *x, struct doc data, const struct audit_query *query,
                     struct str problem, struct error *err)
{
    CLEANUP(buf_release) struct buf link = buf_with_limit(4 * EXCHANGE_HEADER_BYTES);
    buf_add_text(&link, "/audit?");
    const struct doc shown = doc_array(data, "fields"), folded = doc_array(data, "folded_fields");
    bool is_unfolded = false;
    for (const struct field *field = fields; field < fields + ARRAY_LEN(fields); field++) {
        struct str word = {0}, room[FACETS];
        if (!exchange_query(x, field->name, &word, err))
            return false;
        word = query_trim(word);
        is_unfolded |= field->is_folded && word.len;
        const struct doc out = doc_object(field->is_folded ? folded : shown, NULL);
        doc_text(out, "name", field->name);
        doc_text(out, "label", field->label);
        doc_string(out, "value", word);
        doc_string(out, "example", str_from(field->example));
        doc_string(out, "unset", str_from(field->unset));
        if (str_is(str_from(query->wrong), field->name)) { /* the problem starts with its name */
            doc_bool(out, "is_wrong", true);
            doc_text(data, "wrong_label", field->label);
            str_cut(problem, ' ', &(struct str){0}, &problem);
        }
        if (field->unset)
            put_choices(out, choices_of(field, query->filter.of_requests, room), word);
        if (word.len) {
            buf_printf(&link, "%s=", field->name);
            url_add_encoded(&link, word);
            buf_add_byte(&link, '&');
        }
    }
    doc_bool(data, "is_unfolded", is_unfolded);
    doc_string(data, "link", doc_built(data, &link));
    doc_text(data, "unit", render_unit(&query->filter));
    doc_bool(data, "of_requests", query->filter.of_requests);
    doc_string(data, "problem", problem);
    return true;
}

struct table {
    struct doc groups;
    size_t columns, rows;
};

static bool put_group(const struct str *values, int64_t count, void *context, struct error *err)
{
    (void)err;
    struct table *table = context;
    if (++table->rows > GROUPS_SHOWN)
        return true;
    const struct doc group = doc_object(table->groups, NULL);
    doc_strings(group, "values", (struct str_list){values, table->columns});
    doc_int(group, "count", count);
    return true;
}

static bool put_counts(struct exchange *x, struct doc data, const struct audit_query *query,
                       struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct grouping *by = &query->by;
    const struct doc counts = doc_object(data, "counts");
    const struct doc columns = doc_array(counts, "columns");
    for (size_t i = 0; i < by->count; i++)
        doc_text(columns, NULL, search_facet_name(by->facets[i]));
    struct table table = {.groups = doc_array(counts, "groups"), .columns = by->count};
    if (!txn_begin_snapshot(x->service->store, &txn, err) ||
        !search_count(&txn, &query->filter, by, GROUPS_SHOWN + 1, put_group, &table, err))
        return false;
    doc_int(counts, "cut_at", table.rows > GROUPS_SHOWN ? GROUPS_SHOWN : 0);
    return true;
}

static bool put_found(struct exchange *x, struct doc data, struct audit_query *query,
                      struct error *err)
{
    const struct doc found = doc_object(data, "found");
    struct doc rows = doc_array(found, render_unit(&query->filter));
    struct audit_query_page page = {&rows, audit_rows_put_event, audit_rows_put_request,
                                    .limit = ROWS_SHOWN};
    struct str before = {0};
    if (!exchange_query(x, "before", &before, err) || !audit_query_read_place(x, query, err))
        return false;
    if (query->events.oldest_first || query->requests.oldest_first)
        return fail(err, ERR_INVALID, "\"after\" is for the API; this page goes back in time");
    if (!audit_query_fill(x, query, &page, err))
        return false;
    doc_bool(found, "has_rows", page.count > 0);
    doc_bool(found, "is_older_page", before.len > 0);
    doc_text(found, "next", audit_query_next(query).text);
    return true;
}

/* The form's agent is heeded only if the name needs it, since it may be left from a search. */
static bool find_story(struct exchange *x, struct txn *txn, struct str name, struct str agent,
                       struct request_events *out, struct error *err)
{
    return request_events_find(txn, x->account, name, STR(""), out, err) ||
           (err->kind == ERR_INVALID && agent.len &&
            request_events_find(txn, x->account, name, agent, out, err));
}

static bool open_story(struct exchange *x, struct audit_query *query, struct str name,
                       struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct str agent = query->filter.facets[FACET_AGENT];
    struct request_events story = {0};
    struct str target = {0};
    char *lower = ARENA_NEW(&x->arena, char, name.len, err);
    if (!lower || !txn_begin_snapshot(x->service->store, &txn, err))
        return false;
    for (size_t i = 0; i < name.len; i++)
        lower[i] = (char)tolower((unsigned char)name.ptr[i]);

    query->wrong = "id";
    if (request_is_id(name) &&
        !(find_story(x, &txn, name, agent, &story, err) &&
          (story.id.len || find_story(x, &txn, (struct str){lower, name.len}, agent, &story, err))))
        return fail(err, err->kind, "\"id\" needs an agent too: %s", err->text);
    if (!story.id.len)
        return fail(err, ERR_INVALID, "\"id\" found no request that this account may see");
    return arena_printf(&x->arena, &target, err, "/audit/%.*s", STR_ARG(story.id)) &&
           exchange_redirect(x, target, err);
}

/* Makes the reply, or else adds to `data`. An address that does not say what it is `of` is of
 * requests, unless it asks what is asked of events. */
static bool answer(struct exchange *x, struct doc data, struct audit_query *query,
                   struct error *err)
{
    struct str format = {0}, id = {0}, kind = {0}, actor = {0};
    if (!exchange_query(x, "format", &format, err) || !exchange_query(x, "id", &id, err) ||
        !exchange_query(x, "kind", &kind, err) || !exchange_query(x, "actor", &actor, err))
        return false;
    query->filter.of_requests = !kind.len && !actor.len;
    if (!audit_query_read(x, query, err))
        return false;
    if (query_trim(id).len)
        return open_story(x, query, query_trim(id), err);
    if (format.len)
        return (query->by.count ? audit_api_count : audit_api_export)(x, query, err);
    return query->by.count ? put_counts(x, data, query, err) : put_found(x, data, query, err);
}

bool audit_pages_search(struct exchange *x, struct error *err)
{
    CLEANUP(doc_release) struct doc data = page_begin(x, "Audit trail");
    struct audit_query query = {0};
    struct str follows = {0};
    if (answer(x, data, &query, err)) {
        if (x->reply.status)
            return true;
        if (!exchange_query(x, "follow", &follows, err))
            return false;
        doc_bool(data, "follows", follows.len > 0);
        return put_form(x, data, &query, STR(""), err) &&
               page_send(x, MHD_HTTP_OK, "audit", data, err);
    }
    if (err->kind != ERR_INVALID)
        return false;

    char room[sizeof err->text + 2];
    x->reply.header_count = 0;
    return put_form(x, data, &query, text_sentence(str_from(err->text), ".", room), err) &&
           page_send(x, MHD_HTTP_BAD_REQUEST, "audit", data, err);
}
