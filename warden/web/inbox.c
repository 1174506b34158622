/* The list of waiting requests, and denying several of them. assets/inbox.js keeps it up to date.
 */
#include "common/urlencode.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"
#include "warden/web/session.h"

#include <stdlib.h>

enum { PAGE_SIZE = 50 };

static int compare_names(const void *a, const void *b)
{
    return str_compare(*(const struct str *)a, *(const struct str *)b);
}

/* The choices of a filter: the names that something waits under, and the chosen one. */
static bool put_options(struct exchange *x, struct doc data, struct request_counts counts,
                        bool of_agents, struct str chosen, struct error *err)
{
    const size_t count = counts.count + 1;
    struct str *names = ARENA_NEW(&x->arena, struct str, count, err);
    if (!names)
        return false;
    for (size_t i = 0; i < counts.count; i++)
        names[i] = of_agents ? counts.items[i].agent : counts.items[i].tool_name;
    names[counts.count] = chosen;
    qsort(names, count, sizeof *names, compare_names);

    const struct doc options = doc_array(data, of_agents ? "agents" : "tools");
    for (size_t i = 0; i < count; i++) {
        if (names[i].len == 0 || (i > 0 && str_equal(names[i], names[i - 1])))
            continue;
        const struct doc option = doc_object(options, NULL);
        doc_string(option, "name", names[i]);
        doc_bool(option, "chosen", str_equal(names[i], chosen));
    }
    return true;
}

static void put_first_page(struct doc data, const struct request_filter *filter)
{
    CLEANUP(buf_release) struct buf target = buf_with_limit(128 * KIB);
    buf_add_text(&target, "/?agent=");
    url_add_encoded(&target, filter->agent);
    buf_add_text(&target, "&tool=");
    url_add_encoded(&target, filter->tool_name);
    doc_string(data, "first_page", doc_built(data, &target));
}

static bool put_requests(struct doc data, struct request_list page, int64_t now, struct error *err)
{
    const struct doc requests = doc_array(data, "requests");
    for (size_t i = 0; i < page.count && i < PAGE_SIZE; i++) {
        const struct doc item = doc_object(requests, NULL);
        if (!request_view_put_list_item(item, &page.items[i], err))
            return false;
        page_put_time_left(item, "left", page.items[i].due_at, now);
    }
    doc_bool(data, "shown", page.count > 0);
    doc_int(data, "next", page.count > PAGE_SIZE ? page.items[PAGE_SIZE - 1].seq : 0);
    return true;
}

bool inbox_show(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_filter filter = {0};
    struct request_list page = {0};
    struct request_counts counts = {0};
    struct str note = {0}, handed_on = {0};
    if (!session_typed_note(x, STR("/"), &note, err) ||
        !exchange_query(x, "handed_on", &handed_on, err) ||
        !exchange_query_int(x, "after", 0, INT64_MAX, &filter.after_seq, err) ||
        !exchange_query(x, "agent", &filter.agent, err) ||
        !exchange_query(x, "tool", &filter.tool_name, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err) ||
        !request_list_waiting(&txn, x->account, &filter, PAGE_SIZE + 1, &page, err) ||
        !request_list_count_waiting(&txn, x->account, &counts, err) || !txn_commit(&txn, err))
        return false;

    CLEANUP(doc_release) struct doc data = page_begin(x, "Inbox");
    doc_int(data, "total", request_list_sum(counts, STR(""), STR("")));
    doc_int(data, "matching", request_list_sum(counts, filter.agent, filter.tool_name));
    doc_bool(data, "filtered", filter.agent.len || filter.tool_name.len);
    doc_int(data, "after", filter.after_seq);
    doc_int(data, "page_size", PAGE_SIZE);
    doc_bool(data, "may_deny", accounts_may_act(x->account));
    doc_string(data, "note", note);
    doc_bool(data, "handed_on", handed_on.len);
    put_first_page(data, &filter);
    return put_requests(data, page, txn.now, err) &&
           put_options(x, data, counts, true, filter.agent, err) &&
           put_options(x, data, counts, false, filter.tool_name, err) &&
           page_send(x, MHD_HTTP_OK, "inbox", data, err);
}
