/* http_intake - the intake as an agent with a token meets it: hand in one request, look at one.
 *
 * Trust:   the token, the body and the id are hostile.
 * Memory:  what is returned lives in the arena.
 */
#pragma once
#include "warden/intake/intake.h"

struct bearer {
    struct str name;           /* empty if the token is no live one of an agent's */
    struct str session;        /* to which the token is tied, or empty */
    struct str named_session;  /* in which it says that it acts, or empty */
    bool in_cell;              /* the token is that of a cell */
    const struct rules *rules; /* as they are now */
    const struct agent *agent; /* NULL if they have none of that name */
};
MUST_CHECK bool http_intake_identify(const struct service *service, struct arena *arena,
                                     struct str token, struct bearer *out, struct error *err);

/* Records it, and says which id its answer bears. `peer` and `via`, the protocol on top of HTTP
 * if there is one, are for the audit trail. */
MUST_CHECK bool http_intake_submit(const struct service *service, const struct bearer *bearer,
                                   const char *peer, struct str via, struct str body,
                                   struct request_id *id, struct error *err);
/* Submits the message that withdraws the request. */
MUST_CHECK bool http_intake_cancel(const struct service *service, const struct bearer *bearer,
                                   const char *peer, struct str via, struct str request_id,
                                   struct request_id *id, struct error *err);

struct request_status {
    struct str result; /* JSON; empty if the bearer has no such request */
    struct str id;     /* of its row */
    bool final;
};
/* A result that has marks sets them, each time. */
MUST_CHECK bool http_intake_look(const struct service *service, struct arena *arena,
                                 const struct bearer *bearer, struct str request_id,
                                 struct request_status *out, struct error *err);
