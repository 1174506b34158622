#include "warden/request/queue.h"

#include <stdlib.h>

enum { KNOWN_NEEDS = 32 };

/* Most requests have no approval yet, and one of a few needs. */
struct known {
    struct known_needs {
        struct str needs;
        const struct quorum *quorum;
    } items[KNOWN_NEEDS];
    size_t added;
};

static bool find_quorum(struct txn *txn, struct known *known, const struct waiting_request *request,
                        const struct quorum **out, struct error *err)
{
    const bool has_approvals = request->approved_prompt.len > 0;
    for (size_t i = 0; !has_approvals && i < known->added && i < KNOWN_NEEDS; i++)
        if (str_equal(known->items[i].needs, request->needs)) {
            *out = known->items[i].quorum;
            return true;
        }
    struct approvals given = {0};
    struct quorum *quorum = ARENA_NEW(&txn->arena, struct quorum, 1, err);
    if (!quorum || (has_approvals && !approvals_of(txn, request->approved_prompt, &given, err)) ||
        !quorum_count(txn, request->needs, given, quorum, err))
        return false;
    if (!has_approvals)
        known->items[known->added++ % KNOWN_NEEDS] = (struct known_needs){request->needs, quorum};
    *out = quorum;
    return true;
}

static enum standing standing_of(const struct quorum *quorum, const struct account *account)
{
    for (const struct quorum_line *line = quorum->lines; line < quorum->lines + quorum->count;
         line++)
        if ((int64_t)line->approvers.count < line->need.count &&
            !str_list_has(line->approvers, account->name) &&
            quorum_counts_for(quorum, &line->need, account, true))
            return STANDING_MINE;
    return str_list_has(quorum->approvers, account->name) ? STANDING_APPROVED : STANDING_OTHERS;
}

int queue_compare(struct queue_place a, struct queue_place b)
{
    if (a.standing != b.standing)
        return a.standing < b.standing ? -1 : 1;
    if (a.due_at != b.due_at)
        return a.due_at < b.due_at ? -1 : 1;
    return (a.seq > b.seq) - (a.seq < b.seq);
}

static int compare_entries(const void *a, const void *b)
{
    return queue_compare(((const struct queue_entry *)a)->place,
                         ((const struct queue_entry *)b)->place);
}

bool queue_load(struct txn *txn, const struct account *account, struct queue *out,
                struct error *err)
{
    struct waiting_request *requests = NULL;
    struct known known = {0};
    if (!request_list_waiting(txn, account, &requests, &out->count, err) ||
        !(out->items = ARENA_NEW(&txn->arena, struct queue_entry, out->count, err)))
        return false;
    for (size_t i = 0; i < out->count; i++) {
        struct queue_entry *entry = &out->items[i];
        entry->request = &requests[i];
        if (!find_quorum(txn, &known, entry->request, &entry->quorum, err))
            return false;
        entry->place = (struct queue_place){standing_of(entry->quorum, account), requests[i].due_at,
                                            requests[i].seq};
    }
    qsort(out->items, out->count, sizeof *out->items, compare_entries);
    return true;
}
