/* facts - what a decision needs to know of earlier requests, and what it leaves to later ones.
 *
 * Deciding does no I/O, so it takes two steps. The first gives a deny with the questions,
 * `decision.lookup`. Whoever keeps the state answers them and decides again. The state is kept in
 * memory by local_state.h, and in Postgres by warden/request/. docs/stateful-rules.md has the rule
 * file's side.
 *
 * Memory:  all of it lives in the decision's arena, or points into the rules and the request.
 */
#pragma once
#include "common/digest.h"
#include "warden/policy/sources/history.h"

/* Amounts are counted in millionths. No limit is above AMOUNT_MAX, and totals stop just past it. */
#define AMOUNT_ONE INT64_C(1000000)
#define AMOUNT_MAX (AMOUNT_ONE * AMOUNT_ONE * AMOUNT_ONE)
#define AMOUNT_TOO_MUCH (AMOUNT_MAX + 1)

#define MARK_UNTRUSTED "untrusted"

/* Whose state it is. Nothing is shared between agents. */
struct state_owner {
    struct str agent;
    struct str session; /* as the request has it; may be empty */
    bool is_tied;       /* the sender could not have named another */
};

/* The session whose marks and limits bind the request. Empty: those of the agent as a whole. */
static inline struct str state_session(const struct state_owner *owner)
{
    return owner->is_tied ? owner->session : STR("");
}

struct limit_total {
    struct digest key;
    int64_t amount; /* of the reservations that are held, or whose window has not passed */
};

/* How the last run of a tool ended. */
struct last_run {
    struct digest key;
    bool succeeded;
    int64_t at;
};

struct state_mark {
    struct str name;
    int64_t at; /* when it was last set. The rules say whether it has ended since */
};

/* A request is never counted against itself, nor is the waiting one whose place it would take. */
struct state_facts {
    /* The questions. */
    struct state_owner owner;
    struct digest action; /* zeroed if the request has none */
    bool wants_marks, wants_load;
    unsigned wants_sources; /* SOURCE_ bits */
    bool may_ask;           /* false: whatever the facts, no person will be asked */

    /* These come with their keys, and the rest is to be filled in. */
    struct limit_total *totals;
    size_t total_count;
    struct last_run *last_runs;
    size_t last_run_count;

    struct state_mark *marks; /* those of state_session() */
    size_t mark_count;
    int64_t waiting, running; /* the agent's requests and jobs */
    struct history history;   /* for the sources that are not the task, which is in the evidence */
};

/* A part of a total. It is held while its request is open. If that ends with nothing done it is
 * given back, and else it counts for the length of the window from then. */
struct reservation {
    struct digest key;
    int64_t amount, window_ms;
};

enum { MAILBOX_TEXT_BYTES = 64 * KIB, MAILBOX_UNREAD_MAX = 100 /* from one agent to another */ };

/* The tools that the warden carries out itself. */
struct mailbox_action {
    enum mailbox_kind { MAILBOX_NONE, MAILBOX_SEND, MAILBOX_READ } kind;
    struct str to, text;   /* MAILBOX_SEND */
    struct str_list marks; /* MAILBOX_SEND: the sender's and the tool's, sorted */
};

/* Zeroed if the rules remember nothing of the request. */
struct state_effects {
    struct state_owner owner;
    /* Of a deny that the breaker counts, it is the one reservation, and its window starts at once.
     */
    const struct reservation *reservations;
    size_t reservation_count;
    struct str_list marks;     /* sorted. A deny sets them at once, the others when released */
    struct str_list last_runs; /* keys, in hex, under which to keep how its job ends */
    struct mailbox_action mailbox;
    bool is_at_job_cap; /* of an ask: no preview and no grant may start a job for it */
    bool trips_breaker; /* of a deny: freeze the agent, and empty the total of the reservation */
};
