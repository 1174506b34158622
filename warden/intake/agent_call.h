/* agent_call - one step of what an agent does with a token: hand in a request, look at one, or only
 * show the token. Many steps share one transaction; http_intake.h queues them.
 *
 * Every step checks its token anew, after it has arrived, so a revocation takes effect at once.
 *
 * Trust:   the token, the body and the id are hostile.
 */
#pragma once
#include "common/turn_queue.h"
#include "warden/intake/intake.h"
#include "warden/request/kept_parts.h"
#include "warden/runtime/waker.h"
#include "warden/store/mcp_calls.h"

/* Who has shown a token. None of it changes while the token lives. */
struct bearer {
    struct digest token;   /* its SHA-256 */
    bool in_cell;          /* the token is that of a cell */
    struct str name;       /* empty until a step has found it */
    struct str session;    /* to which the token is tied, or empty */
    struct str_list tools; /* the only ones that it may use, or none. Every step sets them */
};

struct request_status {
    struct str result; /* JSON; empty if the bearer has no such request */
    struct str id;     /* of its row */
    struct str request_id;
    bool final;
    struct str content; /* for MCP: JSON, the blocks that the result had no room for; or empty */
};

enum agent_call_outcome {
    AGENT_CALL_FAILED, /* see `failure`. It may have been recorded all the same */
    AGENT_CALL_DONE,
    AGENT_CALL_BAD_TOKEN,
    AGENT_CALL_NO_AGENT, /* the rules lack the token's agent */
};

struct agent_call {
    struct bearer *bearer;
    bool is_wardens;        /* it finishes what the bearer began, so the token need not live */
    struct str body;        /* to submit, unless it is zeroed; else: */
    struct str request_id;  /* to look at, or empty. A result that has marks sets them, each time */
    struct kept_read *read; /* or NULL: the piece of its output to get as well */
    struct str named_session;   /* in which the bearer says that it acts, or empty */
    struct str peer, via;       /* for the audit trail; `via` is the protocol on top of HTTP */
    struct traceparent trace;   /* of what it submits */
    struct mcp_calls_step *mcp; /* or NULL. It may choose the request_id, or hold the body back */
    struct arena *arena;        /* for what is found. It is the call's until the waker's */
    struct waker waker;

    enum agent_call_outcome outcome;
    struct request_status status;
    struct error failure;

    /* The rest is the intake's. */
    struct turn turn;
    struct derived_id derived_id;
};

/* Sets the body to the message that withdraws the request. */
MUST_CHECK bool agent_call_cancel(struct agent_call *call, struct str request_id,
                                  struct error *err);

/* Carries them out, and sets their outcomes. Wakes nobody. */
void agent_calls_run(const struct service *service, struct agent_call *const *calls, size_t count);
