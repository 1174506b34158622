#include "warden/policy/stateful/marks.h"
#include "warden/policy/stateful/state_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define AT_ONCE 0 /* as the time at which a share expires */

/* A batch's shares expire together, so they become one. */
static bool add_share(struct total_entry *total, int64_t amount, int64_t expires_at,
                      struct error *err)
{
    struct share *share = expires_at == AT_ONCE ? STAILQ_FIRST(&total->shares) : total->last_share;
    if (share && share->expires_at == expires_at && share->amount <= INT64_MAX - amount) {
        share->amount += amount;
        return true;
    }
    if (!(share = malloc(sizeof *share)))
        return fail(err, ERR_RETRY, "no memory for a limit's count");
    *share = (struct share){.amount = amount, .expires_at = expires_at};
    if (expires_at == AT_ONCE) {
        STAILQ_INSERT_HEAD(&total->shares, share, link);
    } else {
        STAILQ_INSERT_TAIL(&total->shares, share, link);
        total->last_share = share;
    }
    return true;
}

bool local_state_hold(struct local_state *state, struct str id, const struct state_effects *effects,
                      struct error *err)
{
    const struct str agent = effects->owner.agent;
    for (size_t i = 0; i < effects->reservation_count; i++) {
        const struct reservation *reservation = &effects->reservations[i];
        if (reservation->amount == 0)
            continue;
        struct request_entry *request = state_table_request(state, agent, id, err);
        struct total_entry *total = state_table_total(state, agent, &reservation->key, err);
        if (!request || !total || !state_table_add_reservation(request, reservation, err))
            return false;
        request->has_changed = true;
        total->amount += reservation->amount;
    }
    return true;
}

bool local_state_settle(struct local_state *state, struct str id, bool are_spent, int64_t now_ms,
                        struct error *err)
{
    struct request_entry *request = state_table_find_request(state, id);
    if (!request)
        return true;
    for (size_t i = 0; i < request->reservation_count; i++) {
        const struct reservation *held = &request->reservations[i];
        struct total_entry *total =
            state_table_total(state, request->agent->agent, &held->key, err);
        if (!total ||
            !add_share(total, held->amount, are_spent ? now_ms + held->window_ms : AT_ONCE, err))
            return false;
    }
    request->reservation_count = 0;
    request->has_changed = true;
    state_table_tidy_request(state, request);
    return true;
}

static void count_open(struct owner_entry *agent, enum awaited awaited, int change)
{
    if (awaited == AWAITS_JOB)
        agent->running += change;
    else if (awaited != AWAITS_NOTHING)
        agent->waiting += change;
}

bool local_state_move(struct local_state *state, const struct state_move *move, struct error *err)
{
    if (move->from == move->to)
        return true;
    struct owner_entry *agent = state_table_owner(state, move->agent, STR(""), err);
    if (!agent)
        return false;
    count_open(agent, move->from, -1);
    count_open(agent, move->to, 1);

    struct request_entry *request = state_table_find_request(state, move->id);
    if (move->to == AWAITS_PEOPLE) {
        const struct digest action = state_table_key(move->action);
        return (request = state_table_request(state, move->agent, move->id, err)) &&
               state_table_add_waiter(state, request, &action, err);
    }
    if (request) {
        state_table_remove_waiter(state, request);
        state_table_tidy_request(state, request);
    }
    return true;
}

/* For a wait that local_state_record() began. */
static bool end_wait(struct local_state *state, struct request_entry *request, struct error *err)
{
    count_open(request->agent, AWAITS_PEOPLE, -1);
    state_table_remove_waiter(state, request);
    return local_state_settle(state, request->id, false, 0, err);
}

static bool end_due_waits(struct local_state *state, int64_t now_ms, struct error *err)
{
    if (now_ms < state->next_due_at)
        return true;
    state->next_due_at = INT64_MAX;
    for (struct request_entry *request = LIST_FIRST(&state->requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, link);
        if (request->due_at > now_ms)
            state->next_due_at = MIN(state->next_due_at, request->due_at);
        else if (!end_wait(state, request, err))
            return false;
    }
    return true;
}

static int64_t held_by(const struct request_entry *request, const struct digest *key)
{
    for (size_t i = 0; request && i < request->reservation_count; i++)
        if (strcmp(request->reservations[i].key.hex, key->hex) == 0)
            return request->reservations[i].amount;
    return 0;
}

static bool look_up_marks(const struct local_state *state, struct state_facts *facts,
                          struct arena *arena, struct error *err)
{
    const struct owner_entry *bound =
        state_table_find_owner(state, facts->owner.agent, state_session(&facts->owner));
    facts->mark_count = bound ? bound->mark_count : 0;
    facts->marks = ARENA_NEW(arena, struct state_mark, facts->mark_count, err);
    for (size_t i = 0; facts->marks && i < facts->mark_count; i++)
        facts->marks[i] = bound->marks[i].mark;
    return facts->marks != NULL;
}

bool local_state_lookup(struct local_state *state, struct state_facts *facts, int64_t now_ms,
                        struct arena *arena, struct error *err)
{
    const struct owner_entry *agent = state_table_owner(state, facts->owner.agent, STR(""), err);
    if (!agent || !end_due_waits(state, now_ms, err))
        return false;
    const struct request_entry *replaced =
        facts->may_ask ? state_table_find_waiter(state, &facts->action) : NULL;
    if (facts->wants_load) {
        facts->waiting = agent->waiting - (replaced != NULL);
        facts->running = agent->running;
    }
    for (size_t i = 0; i < facts->total_count; i++) {
        struct limit_total *asked = &facts->totals[i];
        struct total_entry *total = state_table_total(state, agent->agent, &asked->key, err);
        if (!total)
            return false;
        state_table_drop_shares(total, now_ms);
        asked->amount =
            (int64_t)MIN(total->amount - held_by(replaced, &asked->key), AMOUNT_TOO_MUCH);
    }
    for (size_t i = 0; i < facts->last_run_count; i++) {
        const struct run_entry *entry = state_table_run(state, &facts->last_runs[i].key, err);
        if (!entry)
            return false;
        facts->last_runs[i] = entry->run;
    }
    return !facts->wants_marks || look_up_marks(state, facts, arena, err);
}

static bool mark_owner(struct local_state *state, struct str agent, struct str session,
                       struct str name, int64_t now_ms, struct error *err)
{
    struct owner_entry *owner = state_table_owner(state, agent, session, err);
    struct mark_entry *entry = owner ? state_table_mark(state, owner, name, err) : NULL;
    if (entry)
        *entry = (struct mark_entry){{entry->mark.name, MAX(entry->mark.at, now_ms)}, true};
    return entry != NULL;
}

bool local_state_set_marks(struct local_state *state, struct str agent, struct str session,
                           struct str_list marks, int64_t now_ms, struct error *err)
{
    for (size_t i = 0; i < marks.count; i++)
        if (!mark_owner(state, agent, STR(""), marks.items[i], now_ms, err) ||
            (session.len && !mark_owner(state, agent, session, marks.items[i], now_ms, err)))
            return false;
    return true;
}

bool local_state_end_run(struct local_state *state, struct str_list keys, bool succeeded,
                         int64_t now_ms, struct error *err)
{
    for (size_t i = 0; i < keys.count; i++) {
        const struct digest key = state_table_key(keys.items[i]);
        struct run_entry *entry = state_table_run(state, &key, err);
        if (!entry)
            return false;
        entry->run = (struct last_run){key, succeeded, now_ms};
        entry->has_changed = entry->is_loaded = true;
    }
    return true;
}

static bool count_denial(struct local_state *state, const struct state_effects *effects,
                         int64_t now_ms, struct error *err)
{
    const struct reservation *denial = effects->reservations;
    struct total_entry *total = state_table_total(state, effects->owner.agent, &denial->key, err);
    if (!total)
        return false;
    if (!effects->trips_breaker) {
        total->amount += denial->amount;
        return add_share(total, denial->amount, now_ms + denial->window_ms, err);
    }
    /* An agent that is unfrozen starts afresh. */
    state_table_drop_shares(total, INT64_MAX);
    total->amount = 0;
    total->was_emptied = true;
    struct owner_entry *agent = state_table_owner(state, effects->owner.agent, STR(""), err);
    if (agent)
        agent->is_frozen = true;
    return agent != NULL;
}

bool local_state_take_denial(struct local_state *state, const struct state_effects *effects,
                             int64_t now_ms, struct error *err)
{
    return (effects->reservation_count == 0 || count_denial(state, effects, now_ms, err)) &&
           local_state_set_marks(state, effects->owner.agent, effects->owner.session,
                                 effects->marks, now_ms, err);
}

bool local_state_is_frozen(const struct local_state *state, struct str agent)
{
    const struct owner_entry *entry = state_table_find_owner(state, agent, STR(""));
    return entry && entry->is_frozen;
}

struct decision local_state_decide(struct local_state *state, const struct rules *rules,
                                   const struct agent *agent, const struct request *request,
                                   struct evidence evidence, int64_t now_ms, struct arena *arena)
{
    evidence.facts = NULL;
    const struct decision first =
        policy_decide_with(rules, agent, request, &evidence, now_ms, arena);
    struct error err;
    if (!first.lookup || !local_state_lookup(state, first.lookup, now_ms, arena, &err) ||
        (first.lookup->wants_sources &&
         !local_history_find(&state->history, &first.lookup->owner, now_ms, arena,
                             &first.lookup->history, &err)))
        return first;
    if (local_state_is_frozen(state, agent->name))
        return (struct decision){.reason = STR(REASON_FROZEN)};
    evidence.facts = first.lookup;
    return policy_decide_with(rules, agent, request, &evidence, now_ms, arena);
}

struct local_history *local_state_history(struct local_state *state)
{
    return &state->history;
}

/* Only one request waits with an action, so the action's digest serves as its id. */
static bool start_waiting(struct local_state *state, const struct decision *decision,
                          int64_t now_ms, struct error *err)
{
    const struct str id = str_from(decision->action.digest.hex);
    const struct state_move move = {decision->effects.owner.agent, id, id, .to = AWAITS_PEOPLE};
    if (!local_state_move(state, &move, err))
        return false;
    struct request_entry *request = state_table_find_request(state, id);
    request->due_at = INT64_MAX;
    for (size_t i = 0; i < decision->need_count; i++)
        request->due_at = MIN(request->due_at, now_ms + decision->needs[i].wait_ms);
    state->next_due_at = MIN(state->next_due_at, request->due_at);
    return local_state_hold(state, id, &decision->effects, err);
}

static bool send_message(struct local_state *state, const struct state_effects *effects,
                         int64_t now_ms, bool *was_taken, struct error *err)
{
    struct owner_entry *to = state_table_owner(state, effects->mailbox.to, STR(""), err);
    if (!to)
        return false;
    size_t unread = 0;
    const struct inbox_entry *other;
    STAILQ_FOREACH(other, &to->inbox, link)
    unread += str_equal(other->message.from, effects->owner.agent);
    *was_taken = unread < MAILBOX_UNREAD_MAX;
    if (!*was_taken)
        return true;

    CLEANUP(inbox_entry_freep) struct inbox_entry *entry = malloc(sizeof *entry);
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

static bool use_mailbox(struct local_state *state, const struct state_effects *effects,
                        int64_t now_ms, struct arena *arena, struct mailbox_receipt *receipt,
                        struct error *err)
{
    bool was_taken = false;
    if (effects->mailbox.kind == MAILBOX_SEND)
        return send_message(state, effects, now_ms, &was_taken, err) &&
               mailbox_receipt_for_sending(arena, effects->mailbox.to, was_taken, receipt, err);
    struct owner_entry *agent = state_table_owner(state, effects->owner.agent, STR(""), err);
    if (!agent)
        return false;
    CLEANUP(inbox_entry_freep) struct inbox_entry *entry = STAILQ_FIRST(&agent->inbox);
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
    if (decision->verdict != VERDICT_ALLOW && decision->verdict != VERDICT_ASK)
        return local_state_take_denial(state, effects, now_ms, err);

    struct request_entry *replaced = state_table_find_waiter(state, &decision->action.digest);
    if (decision->verdict == VERDICT_ASK && replaced && !end_wait(state, replaced, err))
        return false;
    if (outcome == RUN_NOT_DONE)
        return true;
    if (outcome == RUN_WAITS)
        return start_waiting(state, decision, now_ms, err);

    const struct state_owner *owner = &effects->owner;
    const struct str id = STR("running");
    receipt->marks = effects->marks;
    return (!effects->mailbox.kind || use_mailbox(state, effects, now_ms, arena, receipt, err)) &&
           local_state_hold(state, id, effects, err) &&
           local_state_settle(state, id, true, now_ms, err) &&
           local_state_set_marks(state, owner->agent, owner->session, receipt->marks, now_ms,
                                 err) &&
           local_state_end_run(state, effects->last_runs, receipt->succeeded, now_ms, err);
}
