/* trial - a job that finds something out for a request, before that is decided, shown or released.
 *
 * The request waits as STATUS_CHECKING. When the trial has ended or is late, its kind takes the
 * findings into the request, which the rules then judge again (trial_sweep.h).
 *
 * A trial runs as a *side job*: a row of its own, with a `parent`, that goes through the queue like
 * any other. Its result is sent to nobody.
 *
 * The changes of a cell lie on its starter's machine. There the action does not run: its `report`
 * comes with the request, and ends the side job at once.
 *
 * Locks:   the parent's, then the side job's. Whoever ends a side job leaves its parent alone.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

struct trial_kind {
    const char *name;     /* for the audit trail */
    const char *deadline; /* the setting that says how long the request waits */
    int64_t extra_ms;     /* on top of that */
    bool
        awaits_session; /* and twice the job's time: it may wait that long for the session's lock */
    /* `job` may not have ended, and is NULL if it is missing. It may end the request. */
    bool (*take_findings)(struct txn *txn, struct request_row *row, const struct request_row *job,
                          struct error *err);
};
extern const struct trial_kind trial_code_check;

struct trial {
    const struct trial_kind *kind;
    const struct action *action;
    struct str tool_name;
    struct str rule;                     /* that allows it, if it needs one */
    const struct state_effects *effects; /* of that rule's decision; may be NULL */
    bool binds;                          /* the request will be bound to its findings */
};

/* The parent is stored and locked. */
MUST_CHECK bool trial_start(const struct service *service, struct txn *txn,
                            struct request_row *parent, const struct trial *trial,
                            struct error *err);
/* The same for the action of an earlier side job that binds, which has counted against the agent's
 * limits already. */
MUST_CHECK bool trial_repeat(const struct service *service, struct txn *txn,
                             struct request_row *parent, const struct trial_kind *kind,
                             const struct request_row *side, struct error *err);
/* Ends the trial that the request waits for, if there is one. A running job is ordered to stop. */
MUST_CHECK bool trial_stop(struct txn *txn, const struct request_row *parent, struct str reason,
                           struct str actor, struct error *err);
/* The same, and cancels the request too, whatever it waits for. `reason` is for the agent. */
MUST_CHECK bool request_cancel(struct txn *txn, struct request_row *row, struct str reason,
                               struct str actor, struct error *err);
