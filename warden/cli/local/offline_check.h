/* offline_check - decide with no server, for `warden check` and `warden rules test`.
 *
 * Memory:  set `rules`, zero the rest, and end with offline_release().
 */
#pragma once
#include "warden/cli/local/child_executor.h"
#include "warden/policy/stateful/local_state.h"

struct offline {
    const struct rules *rules;
    struct local_state *state;
    struct child_executor executor; /* started only to parse code */
    int64_t count;                  /* of requests so far */
};

/* One request, and what is taken to become of it. */
struct offline_question {
    const struct agent *agent;
    const struct request *request;
    int64_t now_ms;
    enum run_outcome if_allowed, if_asked;
    struct trace *trace;        /* or NULL */
    const struct json *changes; /* the session's change set, or NULL if it is not known */
    struct str task;            /* of the session; may be empty */
};

/* If the verdict depends on a change set that is not known, the reason says so. The decision then
 * has a `changes_trial`, unless people would be asked even about no changes. */
MUST_CHECK bool offline_decide(struct offline *offline, const struct offline_question *question,
                               struct arena *arena, struct decision *out, struct error *err);
void offline_forget(struct offline *offline); /* all earlier requests */
void offline_release(struct offline *offline);
