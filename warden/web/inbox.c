/* The list of waiting requests. assets/inbox.js keeps it up to date. */
#include "common/urlencode.h"
#include "warden/policy/names.h"
#include "warden/request/queue.h"
#include "warden/web/handlers.h"
#include "warden/web/page.h"
#include "warden/web/session.h"

#include <inttypes.h>

enum { PAGE_SIZE = 50, FLOOD = 10, SHOWN_OF_FLOOD = 3, TOOLS_NAMED = 4, MOST_WATCHED = 200 };

struct filter {
    struct str agent, tool_name; /* empty: any */
    struct queue_place after;    /* zeroed for the first page */
};

/* What one agent has waiting, within one standing. */
struct group {
    int64_t count, passed;
};

/* A line of the list: one request, or the rest of a flood from that one on. */
struct line {
    const struct queue_entry *entry;
    int64_t folded;
};

struct inbox {
    struct txn *txn;
    struct filter filter;
    struct queue queue;
    struct str_list agents, tools; /* sorted: all that something waits under, and the chosen ones */
    int64_t counts[STANDING_OTHERS + 1]; /* of those that match the filter */
    struct line lines[PAGE_SIZE + 1];
    size_t line_count;
};

static bool read_filter(struct exchange *x, struct filter *out, struct error *err)
{
    int64_t standing = 0;
    if (!exchange_query_int(x, "part", 0, STANDING_OTHERS, &standing, err))
        return false;
    out->after.standing = (enum standing)standing;
    return exchange_query_int(x, "due", 0, INT64_MAX, &out->after.due_at, err) &&
           exchange_query_int(x, "after", 0, INT64_MAX, &out->after.seq, err) &&
           exchange_query(x, "agent", &out->agent, err) &&
           exchange_query(x, "tool", &out->tool_name, err);
}

static bool matches(const struct filter *filter, const struct queue_entry *entry)
{
    return (!filter->agent.len || str_equal(filter->agent, entry->request->agent)) &&
           (!filter->tool_name.len || str_equal(filter->tool_name, entry->request->tool_name));
}

static bool list_names(const struct inbox *inbox, bool of_agents, struct str_list *out,
                       struct error *err)
{
    struct str *names = ARENA_NEW(&inbox->txn->arena, struct str, inbox->queue.count + 1, err);
    if (!names)
        return false;
    size_t count = 1;
    names[0] = of_agents ? inbox->filter.agent : inbox->filter.tool_name;
    for (size_t i = 0; i < inbox->queue.count; i++) {
        const struct waiting_request *request = inbox->queue.items[i].request;
        names[count] = of_agents ? request->agent : request->tool_name;
        count += !str_equal(names[count], names[count - 1]);
    }
    *out = str_sort(names, count);
    return true;
}

static size_t index_of(struct str_list sorted, struct str name)
{
    const struct str *found = names_find(name, sorted.items, sorted.count, sizeof name);
    return (size_t)(found - sorted.items);
}

static size_t group_of(const struct inbox *inbox, const struct queue_entry *entry)
{
    return index_of(inbox->agents, entry->request->agent) * ARRAY_LEN(inbox->counts) +
           entry->place.standing;
}

/* Nothing is folded for a reader who has asked for one agent's requests. */
static bool choose_lines(struct inbox *inbox, struct error *err)
{
    const struct queue_entry *first = inbox->queue.items, *end = first + inbox->queue.count;
    struct group *groups = ARENA_NEW(&inbox->txn->arena, struct group,
                                     inbox->agents.count * ARRAY_LEN(inbox->counts), err);
    if (!groups)
        return false;
    for (const struct queue_entry *entry = first; entry < end; entry++)
        if (matches(&inbox->filter, entry)) {
            groups[group_of(inbox, entry)].count++;
            inbox->counts[entry->place.standing]++;
        }
    for (const struct queue_entry *entry = first; entry < end && inbox->line_count <= PAGE_SIZE;
         entry++) {
        if (!matches(&inbox->filter, entry))
            continue;
        struct group *group = &groups[group_of(inbox, entry)];
        const bool is_folded =
            ++group->passed > SHOWN_OF_FLOOD && group->count > FLOOD && !inbox->filter.agent.len;
        if ((!is_folded || group->passed == SHOWN_OF_FLOOD + 1) &&
            queue_compare(entry->place, inbox->filter.after) > 0)
            inbox->lines[inbox->line_count++] =
                (struct line){entry, is_folded ? group->count - SHOWN_OF_FLOOD : 0};
    }
    return true;
}

static void put_address(struct doc data, const char *key, struct filter filter)
{
    CLEANUP(buf_release) struct buf target = buf_with_limit(128 * KIB);
    buf_add_text(&target, "/?agent=");
    url_add_encoded(&target, filter.agent);
    buf_add_text(&target, "&tool=");
    url_add_encoded(&target, filter.tool_name);
    if (filter.after.seq)
        buf_printf(&target, "&part=%u&due=%" PRId64 "&after=%" PRId64, filter.after.standing,
                   filter.after.due_at, filter.after.seq);
    doc_string(data, key, doc_built(data, &target));
}

static void put_options(struct doc options, struct str_list names, struct str chosen)
{
    for (size_t i = 0; i < names.count; i++)
        if (names.items[i].len) {
            const struct doc option = doc_object(options, NULL);
            doc_string(option, "name", names.items[i]);
            doc_bool(option, "chosen", str_equal(names.items[i], chosen));
        }
}

/* The rarest tools are named first: what differs from a flood is what it might be meant to hide. */
static bool put_flood(const struct inbox *inbox, struct doc item, const struct line *line,
                      struct error *err)
{
    const struct waiting_request *first = line->entry->request;
    int64_t *counts = ARENA_NEW(&inbox->txn->arena, int64_t, inbox->tools.count, err);
    if (!counts)
        return false;
    for (const struct queue_entry *entry = line->entry;
         entry < inbox->queue.items + inbox->queue.count &&
         entry->place.standing == line->entry->place.standing;
         entry++)
        if (str_equal(entry->request->agent, first->agent) && matches(&inbox->filter, entry))
            counts[index_of(inbox->tools, entry->request->tool_name)]++;

    const struct doc flood = doc_object(item, "flood"), tools = doc_array(flood, "its_tools");
    int64_t unnamed = line->folded;
    for (size_t named = 0; unnamed && named < TOOLS_NAMED; named++) {
        size_t rarest = 0;
        for (size_t i = 0; i < inbox->tools.count; i++)
            if (counts[i] && (!counts[rarest] || counts[i] < counts[rarest]))
                rarest = i;
        const struct doc tool = doc_object(tools, NULL);
        doc_string(tool, "name", inbox->tools.items[rarest]);
        doc_int(tool, "times", counts[rarest]);
        unnamed -= counts[rarest];
        counts[rarest] = 0;
    }
    doc_int(flood, "folded", line->folded);
    doc_int(flood, "unnamed", unnamed);
    doc_string(flood, "agent", first->agent);
    put_address(flood, "address",
                (struct filter){first->agent, .tool_name = inbox->filter.tool_name});
    return true;
}

static void put_lacks(struct doc item, const struct quorum *quorum)
{
    const struct doc lacks = doc_array(item, "lacks");
    for (size_t i = 0; i < quorum->count; i++) {
        const struct quorum_line *line = &quorum->lines[i];
        const int64_t missing = line->need.count - (int64_t)line->approvers.count;
        if (missing <= 0)
            continue;
        const struct doc lack = doc_object(lacks, NULL);
        doc_int(lack, "missing", missing);
        doc_string(lack, "group", line->need.group);
    }
}

static bool put_lines(const struct inbox *inbox, struct doc data, struct error *err)
{
    static const char *const standings[] = {"is_mine", "is_approved", "is_others"};
    const size_t count = inbox->line_count > PAGE_SIZE ? PAGE_SIZE : inbox->line_count;
    struct str ids[PAGE_SIZE];
    struct request_list items = {0};
    for (size_t i = 0; i < count; i++)
        ids[i] = inbox->lines[i].entry->request->id;
    if (!request_list_get(inbox->txn, (struct str_list){ids, count}, &items, err))
        return false;

    const struct doc list = doc_array(data, "lines");
    for (size_t i = 0; i < count; i++) {
        const struct line *line = &inbox->lines[i];
        const enum standing standing = line->entry->place.standing;
        const struct doc item = doc_object(list, NULL);
        if (line->folded ? !put_flood(inbox, item, line, err)
                         : !request_view_put_list_item(item, &items.items[i], err))
            return false;
        doc_bool(item, standings[standing], true);
        doc_int(item, "standing", standing);
        if (i == 0 || line[-1].entry->place.standing != standing)
            doc_int(item, "heads", inbox->counts[standing]);
        put_lacks(item, line->entry->quorum);
        page_put_time_left(item, "left", line->entry->place.due_at, inbox->txn->now);
    }
    doc_bool(data, "shown", count > 0);
    struct filter next = inbox->filter;
    if (inbox->line_count > PAGE_SIZE) {
        next.after = inbox->lines[PAGE_SIZE - 1].entry->place;
        put_address(data, "next", next);
    }
    return true;
}

/* The script names the rows that it shows, since one that has left this page may still wait. */
static bool put_still_waiting(struct exchange *x, const struct queue *queue, struct doc data,
                              struct error *err)
{
    struct str_list watched = {0};
    if (!url_fields(&x->arena, x->query, "seq", &watched, err))
        return false;
    const struct doc waiting = doc_array(data, "still_waiting");
    for (size_t i = 0; i < watched.count && i < MOST_WATCHED; i++) {
        int64_t seq = 0;
        if (!str_to_int(watched.items[i], &seq))
            return fail(err, ERR_INVALID, "\"seq\" has to be a number");
        for (size_t j = 0; j < queue->count; j++)
            if (queue->items[j].place.seq == seq)
                doc_int(waiting, NULL, seq);
    }
    return true;
}

bool inbox_show(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct inbox inbox = {.txn = &txn};
    const struct filter *filter = &inbox.filter;
    struct str note = {0}, handed_on = {0};
    CLEANUP(doc_release) struct doc data = page_begin(x, "Inbox");
    if (!session_typed_note(x, STR("/"), &note, err) ||
        !exchange_query(x, "handed_on", &handed_on, err) || !read_filter(x, &inbox.filter, err) ||
        !txn_begin_snapshot(x->service->store, &txn, err) ||
        !queue_load(&txn, x->account, &inbox.queue, err) ||
        !list_names(&inbox, true, &inbox.agents, err) ||
        !list_names(&inbox, false, &inbox.tools, err) || !choose_lines(&inbox, err) ||
        !put_lines(&inbox, data, err) || !txn_commit(&txn, err))
        return false;

    doc_int(data, "total", (int64_t)inbox.queue.count);
    doc_int(data, "matching",
            inbox.counts[STANDING_MINE] + inbox.counts[STANDING_APPROVED] +
                inbox.counts[STANDING_OTHERS]);
    doc_bool(data, "filtered", filter->agent.len || filter->tool_name.len);
    doc_int(data, "after", filter->after.seq);
    doc_bool(data, "may_deny", accounts_may_act(x->account));
    doc_string(data, "note", note);
    doc_bool(data, str_is(handed_on, "agent") ? "went_ahead" : "handed_on", handed_on.len);
    put_address(data, "first_page", (struct filter){filter->agent, .tool_name = filter->tool_name});
    put_options(doc_array(data, "agents"), inbox.agents, filter->agent);
    put_options(doc_array(data, "tools"), inbox.tools, filter->tool_name);
    return put_still_waiting(x, &inbox.queue, data, err) &&
           page_send(x, MHD_HTTP_OK, "inbox", data, err);
}

bool inbox_put_next(struct txn *txn, const struct account *account, struct doc data,
                    struct error *err)
{
    struct queue queue = {0};
    struct request_list first = {0};
    if (!queue_load(txn, account, &queue, err))
        return false;
    size_t count = 0;
    while (count < queue.count && queue.items[count].place.standing == STANDING_MINE)
        count++;
    if (count == 0)
        return true;
    const struct doc next = doc_object(data, "next_up");
    doc_int(next, "yours", (int64_t)count);
    page_put_time_left(next, "left", queue.items->place.due_at, txn->now);
    return request_list_get(txn, (struct str_list){&queue.items->request->id, 1}, &first, err) &&
           request_view_put_list_item(next, first.items, err);
}
