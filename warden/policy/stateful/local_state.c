#include "warden/policy/stateful/local_state.h"

#include "warden/policy/stateful/marks.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#define STATE_ARENA_BYTES (2048 * MIB)

struct spent {
    STAILQ_ENTRY(spent) link;
    int64_t amount, expires_at;
};

/* A request that waits for people. */
struct waiter {
    LIST_ENTRY(waiter) link;
    struct digest action;
    int64_t due_at;
    size_t reservation_count;
    struct reservation reservations[];
};

struct inbox_entry {
    STAILQ_ENTRY(inbox_entry) link;
    struct arena arena;
    struct mailbox_message message;
};

/* All that is kept under one key. Each use of a key needs one group of members. */
struct slot {
    struct digest key;

    __int128 total;
    STAILQ_HEAD(, spent) spent; /* oldest first */

    bool succeeded;
    int64_t ended_at;

    struct state_mark *marks;
    size_t mark_count;

    bool is_frozen;
    LIST_HEAD(, waiter) waiters;
    STAILQ_HEAD(, inbox_entry) inbox;
};

struct local_state {
    struct arena arena;
    void *slots; /* a tree of tsearch() */
};

static int by_key(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct digest));
}

static void free_entry(struct inbox_entry *entry)
{
    arena_release(&entry->arena);
    free(entry);
}
DEFINE_CLEANUP(struct inbox_entry *, free_entry)

static void drop_spent(struct slot *slot, int64_t now_ms)
{
    for (struct spent *spent;
         (spent = STAILQ_FIRST(&slot->spent)) && spent->expires_at <= now_ms;) {
        slot->total -= spent->amount;
        STAILQ_REMOVE_HEAD(&slot->spent, link);
        free(spent);
    }
}

/* Those whose wait is over, and the one for `action` unless that is NULL. */
static void drop_waiters(struct slot *agent, const struct digest *action, int64_t now_ms)
{
    for (struct waiter *waiter = LIST_FIRST(&agent->waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        if (waiter->due_at <= now_ms || (action && by_key(&waiter->action, action) == 0)) {
            LIST_REMOVE(waiter, link);
            free(waiter);
        }
    }
}

static void release_slot(void *item)
{
    struct slot *slot = item;
    drop_spent(slot, INT64_MAX);
    drop_waiters(slot, NULL, INT64_MAX);
    for (struct inbox_entry *entry; (entry = STAILQ_FIRST(&slot->inbox));) {
        STAILQ_REMOVE_HEAD(&slot->inbox, link);
        free_entry(entry);
    }
}

bool local_state_new(struct local_state **out, struct error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "no memory for what the rules remember");
    (*out)->arena = arena_with_limit(STATE_ARENA_BYTES);
    return true;
}

void local_state_free(struct local_state *state)
{
    if (!state)
        return;
    tdestroy(state->slots, release_slot);
    arena_release(&state->arena);
    free(state);
}

static struct slot *find_slot(const struct local_state *state, struct digest key)
{
    struct slot *const *found = tfind(&key, &state->slots, by_key);
    return found ? *found : NULL;
}

static struct slot *need_slot(struct local_state *state, struct digest key, struct error *err)
{
    struct slot *slot = find_slot(state, key);
    if (slot || !(slot = ARENA_NEW(&state->arena, struct slot, 1, err)))
        return slot;
    slot->key = key;
    STAILQ_INIT(&slot->spent);
    STAILQ_INIT(&slot->inbox);
    if (tsearch(slot, &state->slots, by_key))
        return slot;
    error_set(err, ERR_RETRY, "no memory for what the rules remember");
    return NULL;
}

/* With no session, the slot of the agent itself. */
static struct digest key_of(struct str agent, struct str session)
{
    return DIGEST_OF_LINES(STR("agent"), agent, session);
}

static void count_waiters(const struct slot *agent, const struct state_facts *facts,
                          const struct digest *key, __int128 *total)
{
    const struct waiter *waiter;
    LIST_FOREACH (waiter, &agent->waiters, link) {
        if (by_key(&waiter->action, &facts->action) == 0)
            continue;
        *total += !key;
        for (size_t i = 0; key && i < waiter->reservation_count; i++)
            if (by_key(&waiter->reservations[i].key, key) == 0)
                *total += waiter->reservations[i].amount;
    }
}

bool local_state_lookup(struct local_state *state, struct state_facts *facts, int64_t now_ms,
                        struct arena *arena, struct error *err)
{
    struct slot *agent = need_slot(state, key_of(facts->owner.agent, STR("")), err);
    if (!agent)
        return false;
    drop_waiters(agent, NULL, now_ms);
    __int128 waiting = 0;
    count_waiters(agent, facts, NULL, &waiting);
    facts->waiting = (int64_t)waiting;

    for (size_t i = 0; i < facts->total_count; i++) {
        struct slot *slot = find_slot(state, facts->totals[i].key);
        if (slot)
            drop_spent(slot, now_ms);
        __int128 total = slot ? slot->total : 0;
        count_waiters(agent, facts, &facts->totals[i].key, &total);
        facts->totals[i].amount = (int64_t)MIN(total, AMOUNT_TOO_MUCH);
    }
    for (size_t i = 0; i < facts->last_run_count; i++) {
        const struct slot *slot = find_slot(state, facts->last_runs[i].key);
        facts->last_runs[i].succeeded = slot && slot->succeeded;
        facts->last_runs[i].at = slot ? slot->ended_at : 0;
    }

    const struct slot *bound =
        find_slot(state, key_of(facts->owner.agent, state_session(&facts->owner)));
    facts->mark_count = bound ? bound->mark_count : 0;
    facts->marks = ARENA_NEW(arena, struct state_mark, facts->mark_count, err);
    for (size_t i = 0; facts->marks && i < facts->mark_count; i++)
        facts->marks[i] = bound->marks[i];
    return facts->marks != NULL;
}

struct decision local_state_decide(struct local_state *state, const struct rules *rules,
                                   const struct agent *agent, const struct request *request,
                                   struct evidence evidence, int64_t now_ms, struct arena *arena)
{
    evidence.facts = NULL;
    const struct decision first =
        policy_decide_with(rules, agent, request, &evidence, now_ms, arena);
    struct error err;
    if (!first.lookup || !local_state_lookup(state, first.lookup, now_ms, arena, &err))
        return first;
    if (find_slot(state, key_of(agent->name, STR("")))->is_frozen)
        return (struct decision){.reason = STR(REASON_FROZEN)};
    evidence.facts = first.lookup;
    return policy_decide_with(rules, agent, request, &evidence, now_ms, arena);
}

static bool spend(struct local_state *state, const struct state_effects *effects, int64_t now_ms,
                  struct error *err)
{
    for (size_t i = 0; i < effects->reservation_count; i++) {
        const struct reservation *reservation = &effects->reservations[i];
        struct slot *slot = need_slot(state, reservation->key, err);
        if (!slot)
            return false;
        struct spent *spent = malloc(sizeof *spent);
        if (!spent)
            return fail(err, ERR_RETRY, "no memory for a limit's count");
        *spent = (struct spent){.amount = reservation->amount,
                                .expires_at = now_ms + reservation->window_ms};
        STAILQ_INSERT_TAIL(&slot->spent, spent, link);
        slot->total += reservation->amount;
    }
    return true;
}

static bool start_waiting(struct slot *agent, const struct decision *decision, int64_t now_ms,
                          struct error *err)
{
    const struct state_effects *effects = &decision->effects;
    struct waiter *waiter =
        malloc(sizeof *waiter + effects->reservation_count * sizeof *waiter->reservations);
    if (!waiter)
        return fail(err, ERR_RETRY, "no memory for a waiting request");
    waiter->action = decision->action.digest;
    waiter->due_at = INT64_MAX;
    for (size_t i = 0; i < decision->need_count; i++)
        waiter->due_at = MIN(waiter->due_at, now_ms + decision->needs[i].wait_ms);
    waiter->reservation_count = effects->reservation_count;
    for (size_t i = 0; i < effects->reservation_count; i++)
        waiter->reservations[i] = effects->reservations[i];
    LIST_INSERT_HEAD(&agent->waiters, waiter, link);
    return true;
}

static bool mark_slot(struct local_state *state, struct digest key, struct str name, int64_t now_ms,
                      struct error *err)
{
    struct slot *slot = need_slot(state, key, err);
    if (!slot)
        return false;
    for (size_t i = 0; i < slot->mark_count; i++) {
        if (str_equal(slot->marks[i].name, name)) {
            slot->marks[i].at = now_ms;
            return true;
        }
    }
    struct state_mark *mark = ARENA_PUSH(&state->arena, slot->marks, slot->mark_count, err);
    if (mark)
        mark->at = now_ms;
    return mark && arena_copy(&state->arena, name, &mark->name, err);
}

static bool set_marks(struct local_state *state, const struct state_owner *owner,
                      struct str_list marks, int64_t now_ms, struct error *err)
{
    for (size_t i = 0; i < marks.count; i++)
        if (!mark_slot(state, key_of(owner->agent, STR("")), marks.items[i], now_ms, err) ||
            !mark_slot(state, key_of(owner->agent, owner->session), marks.items[i], now_ms, err))
            return false;
    return true;
}

static bool record_last_runs(struct local_state *state, struct str_list keys, bool succeeded,
                             int64_t now_ms, struct error *err)
{
    for (size_t i = 0; i < keys.count; i++) {
        struct digest key = {0};
        memcpy(key.hex, keys.items[i].ptr, sizeof key.hex - 1);
        struct slot *slot = need_slot(state, key, err);
        if (!slot)
            return false;
        slot->succeeded = succeeded;
        slot->ended_at = now_ms;
    }
    return true;
}

static bool send_message(struct local_state *state, const struct state_effects *effects,
                         int64_t now_ms, bool *was_taken, struct error *err)
{
    struct slot *to = need_slot(state, key_of(effects->mailbox.to, STR("")), err);
    if (!to)
        return false;
    size_t unread = 0;
    const struct inbox_entry *other;
    STAILQ_FOREACH(other, &to->inbox, link)
    unread += str_equal(other->message.from, effects->owner.agent);
    *was_taken = unread < MAILBOX_UNREAD_MAX;
    if (!*was_taken)
        return true;

    CLEANUP(free_entryp) struct inbox_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return fail(err, ERR_RETRY, "no memory for a message");
    *entry = (struct inbox_entry){.arena = arena_with_limit(MIB), .message.sent_at = now_ms};
    if (!arena_copy(&entry->arena, effects->owner.agent, &entry->message.from, err) ||
        !arena_copy(&entry->arena, effects->mailbox.text, &entry->message.text, err) ||
        !marks_add(&entry->arena, &entry->message.marks, effects->mailbox.marks, err))
        return false;
    struct inbox_entry *kept = TAKE(entry);
    STAILQ_INSERT_TAIL(&to->inbox, kept, link);
    return true;
}

static bool use_mailbox(struct local_state *state, struct slot *agent,
                        const struct state_effects *effects, int64_t now_ms, struct arena *arena,
                        struct mailbox_receipt *receipt, struct error *err)
{
    bool was_taken = false;
    if (effects->mailbox.kind == MAILBOX_SEND)
        return send_message(state, effects, now_ms, &was_taken, err) &&
               mailbox_receipt_for_sending(arena, effects->mailbox.to, was_taken, receipt, err);
    CLEANUP(free_entryp) struct inbox_entry *entry = STAILQ_FIRST(&agent->inbox);
    if (entry)
        STAILQ_REMOVE_HEAD(&agent->inbox, link);
    return mailbox_receipt_for_reading(arena, entry ? &entry->message : NULL, receipt, err);
}

bool local_state_record(struct local_state *state, const struct decision *decision,
                        enum run_outcome outcome, int64_t now_ms, struct arena *arena,
                        struct mailbox_receipt *receipt, struct error *err)
{
    const struct state_effects *effects = &decision->effects;
    struct mailbox_receipt unwanted;
    receipt = receipt ? receipt : &unwanted;
    *receipt = (struct mailbox_receipt){.succeeded = outcome == RUN_SUCCEEDED};
    if (effects->owner.agent.len == 0)
        return true;
    struct slot *agent = need_slot(state, key_of(effects->owner.agent, STR("")), err);
    if (!agent)
        return false;

    if (decision->verdict != VERDICT_ALLOW && decision->verdict != VERDICT_ASK) {
        agent->is_frozen |= effects->trips_breaker;
        return spend(state, effects, now_ms, err) &&
               set_marks(state, &effects->owner, effects->marks, now_ms, err);
    }
    if (decision->verdict == VERDICT_ASK)
        drop_waiters(agent, &decision->action.digest, now_ms);
    if (outcome == RUN_NOT_DONE)
        return true;
    if (outcome == RUN_WAITS)
        return start_waiting(agent, decision, now_ms, err);

    receipt->marks = effects->marks;
    return (!effects->mailbox.kind ||
            use_mailbox(state, agent, effects, now_ms, arena, receipt, err)) &&
           spend(state, effects, now_ms, err) &&
           set_marks(state, &effects->owner, receipt->marks, now_ms, err) &&
           record_last_runs(state, effects->last_runs, receipt->succeeded, now_ms, err);
}
