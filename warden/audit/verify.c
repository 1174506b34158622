#include "warden/audit/verify.h"

#include <inttypes.h>
#include <sys/param.h>

#define PAYLOAD_ARENA_BYTES (64 * MIB)

/* A later chain's registration names this event. */
struct follower {
    struct follower *next;
    struct str chain;
    struct chain_mark named;
    bool met;
};

/* Events that have not come when they should. They were removed, unless they come later. */
struct gap {
    int64_t from, to;
    int64_t number_after; /* of the event that came instead */
};

struct walk {
    struct chain_state *state;
    struct verify_report *report;
    bool is_registered, has_events;
    struct chain_mark registered;
    struct follower *followers;

    struct chain_mark at; /* the event before, as stored: one fault does not spoil the rest */
    struct gap gap;
    bool in_fault;    /* only the first of a run of bad events is named */
    bool is_shuffled; /* an event came late, so that gaps mean nothing more */

    struct chain_mark next_mark;
    int64_t as_signed; /* the last length at which the head was the signed one */
    bool explained;    /* a fault since then has been named */

    int64_t witnessed_length, witness_seq;
    struct walk *witness, *witnessed_before;
};

#define FAULT(walk, ...)       \
    ((walk)->explained = true, \
     verify_report_fault((walk)->report, "chain", (walk)->state->id, __VA_ARGS__))

/* NULL on error. */
static struct walk *walk_of(struct verifier *verifier, struct str chain, struct error *err)
{
    struct checkpoint_index *index = verifier->index;
    struct chain_state *state = checkpoint_index_chain(index, chain, err);
    if (!state || state->walk)
        return state ? state->walk : NULL;
    struct walk *walk = state->walk = ARENA_NEW(&index->arena, struct walk, 1, err);
    if (!walk)
        return NULL;
    *walk = (struct walk){.state = state,
                          .report = index->report,
                          .at = state->pruned,
                          .as_signed = state->pruned.length};
    return checkpoint_index_next_mark(index, state, &walk->next_mark, err) ? walk : NULL;
}

static bool is_at(const struct walk *walk, const struct chain_mark *mark)
{
    return walk->at.length == mark->length && str_is(str_from(walk->at.head.hex), mark->head.hex);
}

bool verify_chain(struct verifier *verifier, const struct stored_chain *stored, struct error *err)
{
    const struct chain *chain = &stored->chain;
    struct walk *walk = walk_of(verifier, chain->id, err);
    if (!walk)
        return false;
    if (walk->is_registered)
        FAULT(walk, "it is registered twice");
    walk->report->chains++;
    walk->is_registered = true;
    walk->registered = stored->end;
    if (walk->at.length == 0)
        walk->at.head = chain_origin(chain);
    if (!chain->after_chain.len)
        return true;

    struct walk *before = walk_of(verifier, chain->after_chain, err);
    struct follower *follower = ARENA_NEW(&verifier->index->arena, struct follower, 1, err);
    if (!before || !follower)
        return false;
    *follower = (struct follower){.next = before->followers,
                                  .chain = walk->state->id,
                                  .named = {chain->after_seq, chain_hash_from(chain->after_hash)}};
    before->followers = follower;
    return true;
}

static void close_gap(struct walk *walk)
{
    const struct gap gap = walk->gap;
    walk->gap = (struct gap){0};
    if (!gap.from || walk->is_shuffled)
        return;
    if (gap.from == gap.to)
        FAULT(walk, "event %" PRId64 " was removed", gap.from);
    else
        FAULT(walk, "events %" PRId64 " to %" PRId64 " were removed", gap.from, gap.to);
}

static void name_event(struct walk *walk, const struct stored_event *stored, const char *fault)
{
    if (fault && !walk->in_fault) {
        close_gap(walk);
        FAULT(walk, "event %" PRId64 " (number %" PRId64 ") %s", stored->event.seq, stored->number,
              fault);
    }
    walk->in_fault = fault;
}

static bool has_place(const struct walk *walk, int64_t seq)
{
    return seq > walk->at.length && (!walk->is_registered || seq <= walk->registered.length) &&
           (!walk->witness || seq <= walk->witnessed_length);
}

static void name_stray(struct walk *walk, const struct stored_event *stored)
{
    const int64_t seq = stored->event.seq;
    if (walk->is_shuffled)
        return;
    if (walk->gap.from && seq >= walk->gap.from && seq <= walk->gap.to) {
        FAULT(walk,
              "event %" PRId64 " (number %" PRId64
              ") was reordered: it stands before event %" PRId64 " (number %" PRId64 ")",
              walk->gap.to + 1, walk->gap.number_after, seq, stored->number);
        walk->is_shuffled = true;
        return;
    }
    name_event(walk, stored, "was inserted: the chain has no place for it");
}

/* What is wrong with an event that stands where one should, or NULL. */
static const char *fault_of(const struct walk *walk, const struct stored_event *stored,
                            const struct event_digests *digests)
{
    const struct event *event = &stored->event;
    if (event->seq == 1 && !walk->is_registered)
        return NULL;
    if (walk->witness)
        return "was moved: it stands after the event that saw its chain's end";
    /* A newline in the salt would let a piece of the payload move into it unseen. */
    if (str_is(stored->hash, chain_link_with(str_from(walk->at.head.hex), event, digests).hex) &&
        !str_has(event->salt, '\n'))
        return NULL;
    return event->seq == 1 ? "or the chain's registration was changed"
                           : "was changed, moved or inserted";
}

static bool check_marks(struct verifier *verifier, struct walk *walk, int64_t number,
                        struct error *err)
{
    const int64_t seq = walk->at.length;
    while (walk->next_mark.length && walk->next_mark.length <= seq) {
        if (is_at(walk, &walk->next_mark)) {
            walk->as_signed = seq;
            walk->explained = false;
        } else if (walk->next_mark.length == seq && !walk->explained) {
            FAULT(walk,
                  "it was rewritten: the first change is among events %" PRId64 " to %" PRId64
                  " (number %" PRId64 "), whose hashes are not those that were signed",
                  walk->as_signed + 1, seq, number);
        }
        if (!checkpoint_index_next_mark(verifier->index, walk->state, &walk->next_mark, err))
            return false;
    }
    for (struct follower *follower = walk->followers; follower; follower = follower->next)
        follower->met |= is_at(walk, &follower->named);
    return true;
}

/* The chains that it names had ended before it was written, so their walks are over. Every
 * witness has to agree, since the first may be invented. */
static bool take_witness(struct verifier *verifier, struct walk *witness, const struct event *event,
                         struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(PAYLOAD_ARENA_BYTES);
    const struct json *payload = NULL;
    if (!json_parse(&arena, event->payload, JSON_MESSAGE_DEPTH, &payload, err))
        return err->kind == ERR_INVALID;
    JSON_EACH (item, json_get(payload, "chains")) {
        struct str chain;
        struct chain_mark end;
        if (!signed_record_read_end(item, &chain, &end))
            continue;
        struct walk *walk = walk_of(verifier, chain, err);
        if (!walk)
            return false;
        if (!walk->witness) {
            walk->witness = witness;
            walk->witness_seq = event->seq;
            walk->witnessed_before = verifier->last_witnessed;
            verifier->last_witnessed = walk;
        }
        walk->witnessed_length = MAX(walk->witnessed_length, end.length);
        if (walk->at.length >= end.length && !is_at(walk, &end) && !walk->explained)
            FAULT(walk,
                  "it was rewritten: it does not end at the event %" PRId64 " that a warden saw",
                  end.length);
    }
    return true;
}

bool verify_event(struct verifier *verifier, const struct stored_event *stored,
                  const struct event_digests *digests, struct error *err)
{
    const struct event *event = &stored->event;
    struct walk *walk = walk_of(verifier, event->chain, err);
    if (!walk)
        return false;
    walk->report->events++;
    if (!walk->is_registered && !walk->has_events)
        FAULT(walk, "it has events, and its registration is missing");
    walk->has_events = true;
    if (stored->number < 1)
        verify_report_fault(walk->report, "chain", walk->state->id,
                            "event %" PRId64 " was given the number %" PRId64
                            ", which no list shows",
                            event->seq, stored->number);
    walk->report->events_erased += event->erased.len > 0;
    if (event->erased.len && !checkpoint_index_erases(verifier->index, event, stored->hash))
        verify_report_fault(walk->report, "chain", walk->state->id,
                            "event %" PRId64 " (number %" PRId64
                            ") was erased, and no signed record allows that",
                            event->seq, stored->number);
    if (!has_place(walk, event->seq)) {
        name_stray(walk, stored);
        return true;
    }

    if (event->seq - 1 == walk->at.length) {
        name_event(walk, stored, fault_of(walk, stored, digests));
    } else {
        close_gap(walk);
        walk->gap = (struct gap){walk->at.length + 1, event->seq - 1, stored->number};
        walk->explained = true;
    }
    walk->at = (struct chain_mark){event->seq, chain_hash_from(stored->hash)};
    return check_marks(verifier, walk, stored->number, err) &&
           (walk->in_fault || !str_is(event->kind, WITNESS_EVENT) ||
            take_witness(verifier, walk, event, err));
}

/* A recorded gap excuses only the very events that it names. No witness outlives what it saw, so a
 * restore never explains the loss of witnessed ones. */
static int64_t signed_and_due(const struct walk *walk)
{
    const struct chain_state *state = walk->state;
    if (chain_state_ends_at_gap(state, &walk->registered) && state->signed_length <= state->lost_to)
        return state->kept.length;
    return MAX(state->signed_length, state->lost_to);
}

static void check_end(struct walk *walk)
{
    const int64_t known = MAX(signed_and_due(walk), walk->witnessed_length);
    const int64_t length = MAX(known, walk->registered.length);
    if (signed_and_due(walk) > walk->registered.length)
        walk->report->may_be_older_copy = true;

    if (!walk->is_registered) {
        if (walk->has_events)
            return;
        if (MAX(known, walk->at.length) > 0)
            FAULT(walk, "it was dropped whole, with events 1 to %" PRId64,
                  MAX(known, walk->at.length));
        else if (walk->followers)
            FAULT(walk, "it is missing, though chain %s follows it", walk->followers->chain.ptr);
    } else if (walk->at.length < length) {
        FAULT(walk, "its tail was cut: event %" PRId64 " is the first that is missing, of %" PRId64,
              walk->at.length + 1, length);
    } else if (length < 1) { /* it is registered together with its first event */
        FAULT(walk, "it was emptied");
    } else if (!is_at(walk, &walk->registered) && !walk->in_fault) {
        FAULT(walk, "event %" PRId64 " is not the end that its registration records",
              walk->at.length);
    }
}

static void check_followers(struct walk *walk)
{
    for (const struct follower *follower = walk->followers; follower; follower = follower->next)
        if (!follower->met && follower->named.length > walk->state->pruned.length &&
            !walk->explained)
            FAULT(walk, "event %" PRId64 " is not the one that chain %s follows",
                  follower->named.length, follower->chain.ptr);
}

/* A witness counts once its own event is covered, which a later witness may be what does. */
static void count_witnessed(const struct verifier *verifier)
{
    for (struct walk *walk = verifier->last_witnessed; walk; walk = walk->witnessed_before) {
        const int64_t length = MIN(walk->witnessed_length, walk->at.length);
        if (walk->witness->state->covered < walk->witness_seq || length <= walk->state->covered)
            continue;
        walk->report->events_witnessed += length - walk->state->covered;
        walk->state->covered = length;
    }
}

bool verify_finish(struct verifier *verifier, struct error *err)
{
    struct checkpoint_index *index = verifier->index;
    for (struct chain_state *state = index->chains; state; state = state->next) {
        struct walk *walk = walk_of(verifier, state->id, err);
        if (!walk)
            return false;
        close_gap(walk);
        if (!verifier->is_partial) {
            check_end(walk);
            check_followers(walk);
        }
        state->covered = walk->as_signed;
        index->report->events_signed += walk->as_signed - state->pruned.length;
        index->report->events_pruned += state->pruned.length;
    }
    count_witnessed(verifier);
    checkpoint_index_check_series(index);
    return true;
}
