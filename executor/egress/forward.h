/* forward - pass one HTTP request on to a server, and stream its answer back.
 *
 * Each connection carries one request, so nothing can be smuggled in behind it.
 *
 * Errors:  ERR_INVALID if the request is at fault, ERR_RETRY if the answer is.
 */
#pragma once
#include "executor/egress/http_message.h"
#include "executor/egress/relay.h"

struct forward_plan {
    struct str authority;    /* replaces Host */
    struct str base, target; /* the two together are the path and the query */
    struct str credential;   /* a header line that replaces the job's own, or empty */
    struct str_list secrets; /* to overwrite in the answer */
    const char *dropped;     /* further headers that do not go on, separated by spaces */
    struct str placeholder;  /* nor does one whose value holds this, unless it is empty */
};

/* The request's head has been read, and `early` came behind it. *answered says whether the job has
 * been sent the start of a final answer. */
MUST_CHECK bool forward_run(struct relay *relay, const struct forward_plan *plan,
                            struct http_message *request, struct str early, bool *answered,
                            struct error *err);
