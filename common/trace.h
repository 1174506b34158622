/* trace - the `traceparent` of W3C Trace Context, by which a request names the trace that it is in.
 *
 * Trust:   the text is hostile, and what is read from it is hex digits and dashes alone. It is the
 *          agent's own claim, and nothing is decided by it.
 */
#pragma once
#include "common/str.h"

#define TRACE_HEADER "traceparent"

struct traceparent {
    char text[56]; /* in version 00; empty for none */
};

/* Gives none for one that is not valid, which the standard says to ignore. */
struct traceparent traceparent_read(struct str text);
/* Whether its sender wants the trace recorded. It is valid, or empty. */
bool traceparent_is_sampled(struct str traceparent);
/* The trace's id in a valid one. */
struct str traceparent_trace_id(struct str traceparent);
