/* state - what the rules remember, kept in this process: for commands that have no server.
 *
 *     decision = memory_state_decide(state, rules, agent, request, evidence, now_ms, arena);
 *     ... ask, run, or assume how it went ...
 *     memory_state_record(state, &decision, MEMORY_SUCCEEDED, now_ms, arena, NULL, err);
 *
 * One state serves any number of agents. Time should not run backwards. Jobs take no time here, so
 * none is ever running.
 *
 * Memory:  the state copies what it keeps, and drops shares as their windows pass.
 * Threads: one at a time.
 */
#pragma once
#include "warden/policy/memory/post.h"
#include "warden/policy/policy.h"

struct memory_state;

MUST_CHECK bool memory_state_new(struct memory_state **out, struct error *err);
void memory_state_free(struct memory_state *state);
DEFINE_CLEANUP(struct memory_state *, memory_state_free)

/* policy_decide_with(), with the facts that it asks for. It adds nothing to the state, so a request
 * may be decided again, as for its code's findings. */
struct decision memory_state_decide(struct memory_state *state, const struct rules *rules,
                                    const struct agent *agent, const struct request *request,
                                    struct evidence evidence, int64_t now_ms, struct arena *arena);
/* Fills in a form. */
MUST_CHECK bool memory_state_recall(struct memory_state *state, struct memory_facts *facts,
                                    int64_t now_ms, struct arena *arena, struct error *err);

/* What became of an `allow` or an `ask`. For the other verdicts it is not looked at. */
enum memory_fate {
    MEMORY_NOT_DONE,  /* rejected, expired or cancelled */
    MEMORY_WAITS,     /* until its `wait` is over, or a later record of the same action */
    MEMORY_SUCCEEDED, /* or was allowed */
    MEMORY_FAILED,    /* or its outcome is unknown */
};

/* Call it for every decision, denials too. `receipt` may be NULL; it gets the result's marks and,
 * for a tool of the post, the rest of the result. */
MUST_CHECK bool memory_state_record(struct memory_state *state, const struct decision *decision,
                                    enum memory_fate fate, int64_t now_ms, struct arena *arena,
                                    struct post_receipt *receipt, struct error *err);
