/* local_state - what the rules remember, and how each step of a request's life changes it.
 *
 * A command that has no server keeps all of it here:
 *
 *     decision = local_state_decide(state, rules, agent, request, evidence, now_ms, arena);
 *     ... ask, run, or assume how it went ...
 *     local_state_record(state, &decision, RUN_SUCCEEDED, now_ms, arena, NULL, err);
 *
 * The server takes the steps one by one, on the part of the state that a transaction has loaded
 * (warden/store/rule_state.h). One state serves any number of agents. Time should not run
 * backwards.
 *
 * Memory:  the state copies what it keeps, and drops reservations as their windows pass.
 * Threads: one at a time.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/policy/stateful/mailbox.h"

struct local_state;

MUST_CHECK bool local_state_new(struct local_state **out, struct error *err);
void local_state_free(struct local_state *state);
DEFINE_CLEANUP(struct local_state *, local_state_free)

/* The steps. */

/* Fills in a decision's `lookup`. */
MUST_CHECK bool local_state_lookup(struct local_state *state, struct state_facts *facts,
                                   int64_t now_ms, struct arena *arena, struct error *err);
/* The request with this id holds the reservations until local_state_settle(). */
MUST_CHECK bool local_state_hold(struct local_state *state, struct str id,
                                 const struct state_effects *effects, struct error *err);
/* Those that it holds are spent from now on, or else given back. */
MUST_CHECK bool local_state_settle(struct local_state *state, struct str id, bool are_spent,
                                   int64_t now_ms, struct error *err);
/* Counts it for the breaker, and sets its marks. */
MUST_CHECK bool local_state_take_denial(struct local_state *state,
                                        const struct state_effects *effects, int64_t now_ms,
                                        struct error *err);
bool local_state_is_frozen(const struct local_state *state, struct str agent); /* by that */
/* For the agent as a whole, and for the session too. */
MUST_CHECK bool local_state_set_marks(struct local_state *state, struct str agent,
                                      struct str session, struct str_list marks, int64_t now_ms,
                                      struct error *err);
MUST_CHECK bool local_state_end_run(struct local_state *state, struct str_list keys, bool succeeded,
                                    int64_t now_ms, struct error *err);

/* What a request waits for. */
enum awaited { AWAITS_NOTHING, AWAITS_TRIAL, AWAITS_PEOPLE, AWAITS_JOB };

struct state_move {
    struct str agent, id, action; /* the action's digest */
    enum awaited from, to;
};
/* Keeps the counts that an agent's caps bound. */
MUST_CHECK bool local_state_move(struct local_state *state, const struct state_move *move,
                                 struct error *err);

/* Whole requests, for commands that have no server. Their jobs take no time. */

/* policy_decide_with(), with the facts that it asks for. It adds nothing to the state, so a request
 * may be decided again, as for its code's findings. */
struct decision local_state_decide(struct local_state *state, const struct rules *rules,
                                   const struct agent *agent, const struct request *request,
                                   struct evidence evidence, int64_t now_ms, struct arena *arena);

/* Whoever knows what a tool gave adds it here, for `from`. */
struct local_history *local_state_history(struct local_state *state);

/* What became of an `allow` or an `ask`. For the other verdicts it is not looked at. */
enum run_outcome {
    RUN_NOT_DONE,  /* rejected, expired or cancelled */
    RUN_WAITS,     /* until its `wait` is over, or a later record of the same action */
    RUN_SUCCEEDED, /* or was allowed */
    RUN_FAILED,    /* or its outcome is unknown */
};

/* Call it for every decision, denials too. `receipt` may be NULL; it gets the result's marks and,
 * for a mailbox tool, the rest of the result. */
MUST_CHECK bool local_state_record(struct local_state *state, const struct decision *decision,
                                   enum run_outcome outcome, int64_t now_ms, struct arena *arena,
                                   struct mailbox_receipt *receipt, struct error *err);
