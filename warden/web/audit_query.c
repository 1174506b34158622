#include "warden/web/audit_query.h"
#include "warden/store/audit_watermark.h"
#include "warden/store/request_events.h"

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

bool audit_query_read_filter(struct exchange *x, struct search_filter *out, struct error *err)
{
    out->viewer = x->account;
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

bool audit_query_read_grouping(struct exchange *x, struct grouping *out, struct error *err)
{
    struct str word = {0};
    return exchange_query(x, "by", &word, err) &&
           (query_read_grouping(word, out, err) || fail(err, ERR_INVALID, "\"by\" %s", err->text));
}

static bool put_event(const struct stored_event *event, void *context, struct error *err)
{
    (void)err;
    struct audit_query_page *page = context;
    if (page->is_full)
        return true;
    page->count++;
    page->is_full = page->put(page->out, event) > PAGE_FULL_BYTES;
    return true;
}

/* A few at a time, so that few are fetched in vain. */
static bool put_events(struct txn *txn, struct event_numbers found, struct audit_query_page *page,
                       struct error *err)
{
    enum { AT_ONCE = 50 };
    for (size_t i = 0; i < found.count && !page->is_full; i += AT_ONCE)
        if (!stored_event_each(
                txn, (struct event_numbers){found.items + i, MIN(found.count - i, AT_ONCE)},
                put_event, page, err))
            return false;
    if (page->count < found.count)
        page->next = found.items[page->count - 1];
    return true;
}

bool audit_query_fill_page(struct exchange *x, struct audit_query_page *page, struct error *err)
{
    struct search_filter filter = {0};
    struct search_range range = {.after = -1, .before = INT64_MAX};
    int64_t horizon = 0;
    if (!audit_query_read_filter(x, &filter, err) ||
        !exchange_query_int(x, "before", 0, INT64_MAX, &range.before, err) ||
        !exchange_query_int(x, "after", 0, INT64_MAX - 1, &range.after, err))
        return false;
    range.oldest_first = range.after >= 0;
    range.after = MAX(range.after, 0);
    if (range.oldest_first) {
        if (!audit_watermark_find(x->service->store, range.after, &horizon, err))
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

bool audit_query_fill_story(struct exchange *x, struct audit_query_page *page, struct error *err)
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
    page->next = -1;
    return put_events(&txn, rest, page, err);
}
