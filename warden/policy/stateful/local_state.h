/* local_state - what the rules remember, kept in this process: for commands that have no server.
 *
 *     decision = local_state_decide(state, rules, agent, request, evidence, now_ms, arena);
 *     ... ask, run, or assume how it went ...
 *     local_state_record(state, &decision, RUN_SUCCEEDED, now_ms, arena, NULL, err);
 *
 * One state serves any number of agents. Time should not run backwards. Jobs take no time here, so
 * none is ever running.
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

/* policy_decide_with(), with the facts that it asks for. It adds nothing to the state, so a request
 * may be decided again, as for its code's findings. */
struct decision local_state_decide(struct local_state *state, const struct rules *rules,
                                   const struct agent *agent, const struct request *request,
                                   struct evidence evidence, int64_t now_ms, struct arena *arena);
/* Fills in a decision's `lookup`. */
MUST_CHECK bool local_state_lookup(struct local_state *state, struct state_facts *facts,
                                   int64_t now_ms, struct arena *arena, struct error *err);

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
