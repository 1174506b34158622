/* The audit API. docs/audit.md is its manual. */
#include "warden/audit/counts.h"
#include "warden/store/horizon.h"
#include "warden/store/story.h"
#include "warden/web/audit.h"
#include "warden/web/handlers.h"
#include "warden/web/view.h"

#include <inttypes.h>
#include <sys/param.h>

#define PAGE_FULL_BYTES (4 * MIB)

/* A filter that was misspelt and passed over would give more events than were asked for. */
static bool refuse_unknown(struct str query, struct error *err)
{
    while (query.len) {
        struct str field = {0}, name = {0}, value = {0};
        str_cut(query, '&', &field, &query);
        str_cut(field, '=', &name, &value);
        bool is_known = !name.len || str_is_among(name, "after before by follow format id limit");
        for (size_t i = 0; i < QUERY_FIELDS; i++)
            is_known = is_known || str_is(name, query_field_name(i));
        if (!is_known)
            return fail(err, ERR_INVALID, "there is no filter \"%.*s\"", STR_ARG(name));
    }
    return true;
}

bool audit_read_filter(struct exchange *x, struct search_filter *out, struct error *err)
{
    if (!refuse_unknown(x->query, err))
        return false;
    for (size_t i = 0; i < QUERY_FIELDS; i++) {
        struct str word = {0};
        if (!exchange_query(x, query_field_name(i), &word, err))
            return false;
        if (!query_read_field(i, word, out, err))
            return fail(err, ERR_INVALID, "\"%s\" %s", query_field_name(i), err->text);
    }
    return true;
}

bool audit_read_grouping(struct exchange *x, struct grouping *out, struct error *err)
{
    struct str word = {0};
    return exchange_query(x, "by", &word, err) &&
           (query_read_grouping(word, out, err) || fail(err, ERR_INVALID, "\"by\" %s", err->text));
}

static bool put_event(const struct trail_event *event, void *context, struct error *err)
{
    (void)err;
    struct audit_page *page = context;
    if (page->is_full)
        return true;
    page->put(page->out, event);
    page->count++;
    page->is_full = page->out->len > PAGE_FULL_BYTES;
    return true;
}

/* A few at a time, so that few are fetched in vain. */
static bool put_events(struct txn *txn, struct event_numbers found, struct audit_page *page,
                       struct error *err)
{
    enum { AT_ONCE = 50 };
    for (size_t i = 0; i < found.count && !page->is_full; i += AT_ONCE)
        if (!search_each(txn,
                         (struct event_numbers){found.items + i, MIN(found.count - i, AT_ONCE)},
                         put_event, page, err))
            return false;
    if (page->count < found.count)
        page->next = found.items[page->count - 1];
    return true;
}

bool audit_fill_page(struct exchange *x, struct audit_page *page, struct error *err)
{
    struct search_filter filter = {0};
    struct search_range range = {.after = -1, .before = INT64_MAX};
    int64_t horizon = 0;
    if (!audit_read_filter(x, &filter, err) ||
        !exchange_query_int(x, "before", 0, INT64_MAX, &range.before, err) ||
        !exchange_query_int(x, "after", 0, INT64_MAX - 1, &range.after, err))
        return false;
    range.oldest_first = range.after >= 0;
    range.after = MAX(range.after, 0);
    if (range.oldest_first) {
        if (!horizon_find(x->service->store, range.after, &horizon, err))
            return false;
        range.before = MIN(range.before, horizon + 1);
    }

    CLEANUP(txn_end) struct txn txn = {0};
    struct event_numbers found = {0};
    if (!txn_begin_snapshot(x->service->store, &txn, err) ||
        !search_find(&txn, &filter, &range, (size_t)page->limit, &found, err))
        return false;
    page->next = range.oldest_first ? range.after : search_is_over(&range) ? -1 : range.before;
    return put_events(&txn, found, page, err);
}

bool audit_fill_story(struct exchange *x, struct audit_page *page, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct str agent = {0};
    struct story story = {0};
    int64_t after = 0;
    if (!exchange_query(x, "agent", &agent, err) ||
        !exchange_query_int(x, "after", 0, INT64_MAX, &after, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err))
        return false;
    if (!story_find(&txn, x->operand, agent, &story, err))
        return fail(err, err->kind, "%s%s", err->text,
                    err->kind == ERR_INVALID && !agent.len ? "; choose one with ?agent=NAME" : "");
    struct event_numbers rest = story.events;
    while (rest.count && rest.items[0] <= after)
        rest = (struct event_numbers){rest.items + 1, rest.count - 1};
    page->next = -1;
    return put_events(&txn, rest, page, err);
}

/* "json" is one object, which has the lines of "jsonl" as a list. */
struct reply {
    struct buf *out;
    enum render_form form;
    bool is_wrapped;
};

static bool begin_reply(struct exchange *x, const char *list, struct reply *reply,
                        struct error *err)
{
    struct str format = {0};
    if (!exchange_query(x, "format", &format, err))
        return false;
    if (format.len && !str_is_among(format, "json jsonl csv"))
        return fail(err, ERR_INVALID, "\"format\" takes json, jsonl or csv");
    const bool is_csv = str_is(format, "csv");
    reply->form = is_csv ? RENDER_CSV : RENDER_JSON;
    reply->is_wrapped = !is_csv && !str_is(format, "jsonl");
    reply->out = exchange_reply(x, MHD_HTTP_OK,
                                is_csv              ? "text/csv; charset=utf-8"
                                : reply->is_wrapped ? MEDIA_JSON
                                                    : "application/x-ndjson");
    if (reply->is_wrapped) {
        json_open(reply->out, NULL, '{');
        json_open(reply->out, list, '[');
    }
    return !is_csv || exchange_add_header(x, "Content-Disposition",
                                          STR("attachment; filename=audit.csv"), err);
}

static void put_line(struct buf *out, const struct trail_event *event)
{
    render_event(out, event, RENDER_JSON);
}

static void put_row(struct buf *out, const struct trail_event *event)
{
    render_event(out, event, RENDER_CSV);
}

/* A line ends in a newline, after which the writer of JSON would put no comma. */
static void begin_item(struct buf *out)
{
    if (out->len && out->ptr[out->len - 1] == '\n')
        buf_add_text(out, ",\n");
}

static void put_item(struct buf *out, const struct trail_event *event)
{
    begin_item(out);
    put_line(out, event);
}

static bool send_events(struct exchange *x, bool is_story, struct error *err)
{
    struct reply reply = {0};
    struct audit_page page = {.limit = 50};
    if (!exchange_query_int(x, "limit", 1, AUDIT_MAX_EVENTS, &page.limit, err) ||
        !begin_reply(x, "events", &reply, err))
        return false;
    page.out = reply.out;
    page.put = reply.is_wrapped ? put_item : reply.form == RENDER_CSV ? put_row : put_line;
    render_heading(reply.out, reply.form);
    if (!(is_story ? audit_fill_story : audit_fill_page)(x, &page, err))
        return false;
    if (is_story && page.count == 0) {
        exchange_json_error(x, MHD_HTTP_NOT_FOUND, VIEW_NOT_FOUND);
        return true;
    }
    if (reply.is_wrapped) {
        json_close(reply.out, ']');
        if (page.next >= 0)
            json_put_int(reply.out, "next", page.next);
        json_close(reply.out, '}');
    }
    struct str next = {0};
    return page.next < 0 || (arena_printf(&x->arena, &next, err, "%" PRId64, page.next) &&
                             exchange_add_header(x, "Warden-Next", next, err));
}

bool audit_api_events(struct exchange *x, struct error *err)
{
    return send_events(x, false, err);
}

bool audit_api_story(struct exchange *x, struct error *err)
{
    return send_events(x, true, err);
}

struct counting {
    struct reply reply;
    struct grouping by;
    size_t groups;
};

static bool put_group(const struct str *values, int64_t events, void *context, struct error *err)
{
    struct counting *counting = context;
    if (++counting->groups > AUDIT_MAX_GROUPS)
        return fail(err, ERR_INVALID,
                    "there are over %d groups; narrow the filter, or use `warden audit count`",
                    AUDIT_MAX_GROUPS);
    if (counting->reply.is_wrapped)
        begin_item(counting->reply.out);
    counts_add(counting->reply.out, &counting->by, values, events, counting->reply.form);
    return true;
}

bool audit_api_counts(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct search_filter filter = {0};
    struct counting counting = {0};
    if (!audit_read_filter(x, &filter, err) || !audit_read_grouping(x, &counting.by, err) ||
        !begin_reply(x, "counts", &counting.reply, err))
        return false;
    counts_add_heading(counting.reply.out, &counting.by, counting.reply.form);
    if (!txn_begin_snapshot(x->service->store, &txn, err) ||
        !search_count(&txn, &filter, &counting.by, AUDIT_MAX_GROUPS + 1, put_group, &counting, err))
        return false;
    if (counting.reply.is_wrapped) {
        json_close(counting.reply.out, ']');
        json_close(counting.reply.out, '}');
    }
    return true;
}
