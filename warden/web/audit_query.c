#include "warden/web/audit_query.h"
#include "common/clock.h"
#include "common/program.h"
#include "warden/store/audit_watermark.h"
#include "warden/store/request_events.h"
#include "warden/store/search_case.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/param.h>

#define PAGE_FULL_BYTES (4 * MIB)
#define PAGE_PATIENCE_MS SECOND_MS /* after which a page that has something is sent */

/* A filter that was misspelt and passed over would give more than was asked for. */
static bool refuse_unknown(struct str query, struct error *err)
{
    while (query.len) {
        struct str field = {0}, name = {0}, value = {0};
        str_cut(query, '&', &field, &query);
        str_cut(field, '=', &name, &value);
        bool is_known =
            !name.len || str_is_among(name, "after before by follow format id limit of");
        for (size_t i = 0; i < QUERY_FIELDS; i++)
            is_known = is_known || str_is(name, query_field_name(i));
        if (!is_known)
            return fail(err, ERR_INVALID, "there is no filter \"%.*s\"", STR_ARG(name));
    }
    return true;
}

bool audit_query_read(struct exchange *x, struct audit_query *out, struct error *err)
{
    struct str words[QUERY_FIELDS], of = {0}, by = {0};
    out->filter.viewer = x->account;
    out->events = SEARCH_ALL;
    for (size_t i = 0; i < QUERY_FIELDS; i++)
        if (!exchange_query(x, query_field_name(i), &words[i], err))
            return false;
    if (!exchange_query(x, "of", &of, err) || !exchange_query(x, "by", &by, err))
        return false;

    if (!query_read_of(of, &out->filter, err))
        out->wrong = "of";
    else if (!query_read_grouping(by, &out->filter, &out->by, err))
        out->wrong = "by";
    else if (query_read_filter(words, &out->filter, &out->wrong, err))
        return refuse_unknown(x->query, err) &&
               search_case_adopt(x->service->store, &x->arena, &out->filter, err);
    return fail(err, ERR_INVALID, "\"%s\" %s", out->wrong, err->text);
}

static bool read_id(struct exchange *x, const char *name, struct row_id *out, bool *given,
                    struct error *err)
{
    struct str id = {0};
    if (!exchange_query(x, name, &id, err))
        return false;
    if (id.len && !str_is_name(id, "", sizeof out->text - 1))
        return fail(err, ERR_INVALID, "\"%s\" has to be the id of a request", name);
    snprintf(out->text, sizeof out->text, "%.*s", STR_ARG(id));
    *given = id.ptr;
    return true;
}

bool audit_query_read_place(struct exchange *x, struct audit_query *query, struct error *err)
{
    if (query->filter.of_requests)
        return read_id(x, "before", &query->requests.before, &(bool){0}, err) &&
               read_id(x, "after", &query->requests.after, &query->requests.oldest_first, err);

    struct search_range *range = &query->events;
    int64_t after = -1, horizon = 0;
    if (!exchange_query_int(x, "before", 0, INT64_MAX, &range->before, err) ||
        !exchange_query_int(x, "after", 0, INT64_MAX - 1, &after, err))
        return false;
    if (after < 0)
        return true;
    if (!audit_watermark_find(x->service->store, after, &horizon, err))
        return false;
    *range = (struct search_range){after, MIN(range->before, horizon + 1), .oldest_first = true};
    return true;
}

bool audit_query_is_over(const struct audit_query *query)
{
    return query->filter.of_requests ? query->requests.is_over : search_is_over(&query->events);
}

struct row_id audit_query_next(const struct audit_query *query)
{
    const struct search_range *events = &query->events;
    struct row_id next = {0};
    if (audit_query_is_over(query) && !events->oldest_first) /* events can be polled for */
        return next;
    if (query->filter.of_requests)
        return query->requests.oldest_first ? query->requests.after : query->requests.before;
    snprintf(next.text, sizeof next.text, "%" PRId64,
             events->oldest_first ? events->after : events->before);
    return next;
}

static bool put_event(const struct stored_event *event, void *context, struct error *err)
{
    (void)err;
    struct audit_query_page *page = context;
    if (page->is_full)
        return true;
    page->count++;
    page->is_full = page->put_event(page->out, event) > PAGE_FULL_BYTES;
    return true;
}

/* A few at a time, so that few are fetched in vain. *last is 0, or the last that there was room
 * for. */
static bool put_events(struct txn *txn, struct event_numbers found, struct audit_query_page *page,
                       int64_t *last, struct error *err)
{
    enum { AT_ONCE = 128 };
    const size_t earlier = page->count;
    for (size_t i = 0; i < found.count && !page->is_full; i += AT_ONCE)
        if (!stored_event_each(
                txn, (struct event_numbers){found.items + i, MIN(found.count - i, AT_ONCE)},
                put_event, page, err))
            return false;
    *last = page->is_full && page->count - earlier < found.count
                ? found.items[page->count - earlier - 1]
                : 0;
    return true;
}

static bool add_events(struct txn *txn, struct audit_query *query, struct audit_query_page *page,
                       struct error *err)
{
    struct search_range *range = &query->events;
    struct event_numbers found = {0};
    int64_t last = 0;
    if (!search_find(txn, &query->filter, range, page->limit - page->count, &found, err) ||
        !put_events(txn, found, page, &last, err))
        return false;
    if (last)
        *(range->oldest_first ? &range->after : &range->before) = last;
    return true;
}

static bool put_request(const struct request_record *record, void *context, struct error *err)
{
    (void)err;
    struct audit_query_page *page = context;
    page->count++;
    page->is_full = page->put_request(page->out, record) > PAGE_FULL_BYTES;
    return true;
}

/* It looks for one more than there is room for, so that few next pages are empty. */
static bool add_requests(struct txn *txn, struct audit_query *query, struct audit_query_page *page,
                         struct error *err)
{
    const struct record_reader reader = {query->filter.viewer, page->with_output, &page->is_full,
                                         put_request, page};
    const size_t earlier = page->count, room = page->limit - earlier;
    struct str_list ids = {0};
    if (!request_search_find(txn, &query->filter, &query->requests, room + 1, &ids, err) ||
        !request_record_each(txn, (struct str_list){ids.items, MIN(ids.count, room)}, &reader, err))
        return false;
    if (page->count - earlier < ids.count)
        request_search_pass(&query->requests, ids.items[page->count - earlier - 1]);
    return true;
}

static bool is_given_up(const struct exchange *x)
{
    struct pollfd client = {.fd = exchange_socket(x), .events = POLLRDHUP};
    return program_stopping() || poll(&client, 1, 0) > 0;
}

/* Each step has a transaction of its own, so that memory stays flat and no snapshot grows old. */
bool audit_query_fill(struct exchange *x, struct audit_query *query, struct audit_query_page *page,
                      struct error *err)
{
    const int64_t due = clock_monotonic_ms() + PAGE_PATIENCE_MS;
    while (!audit_query_is_over(query) && page->count < page->limit && !page->is_full) {
        const bool is_late = clock_monotonic_ms() > due;
        if (is_late && page->count)
            break;
        if (is_late && is_given_up(x))
            return fail(err, ERR_RETRY, "the search ended with its connection, or with the warden");
        CLEANUP(txn_end) struct txn txn = {0};
        if (!txn_begin_snapshot(x->service->store, &txn, err) ||
            !(query->filter.of_requests ? add_requests : add_events)(&txn, query, page, err))
            return false;
    }
    return true;
}

bool audit_query_fill_story(struct exchange *x, struct audit_query_page *page,
                            struct audit_story *out, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct str agent = {0};
    struct request_events story = {0};
    int64_t after = 0;
    if (!exchange_query(x, "agent", &agent, err) ||
        !exchange_query_int(x, "after", 0, INT64_MAX, &after, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err))
        return false;
    if (!request_events_find(&txn, x->account, x->path_arg, agent, &story, err))
        return fail(err, err->kind, "%s%s", err->text,
                    err->kind == ERR_INVALID && !agent.len ? "; choose one with ?agent=NAME" : "");
    struct event_numbers rest = story.events;
    while (rest.count && rest.items[0] <= after)
        rest = (struct event_numbers){rest.items + 1, rest.count - 1};
    return arena_copy(&x->arena, story.id, &out->id, err) &&
           put_events(&txn, rest, page, &out->next, err);
}
