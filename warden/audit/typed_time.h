/* typed_time - a time as a person types it, or copies it from one of our lists.
 *
 * Trust:   the text may be hostile.
 * Errors:  ERR_INVALID, saying what would be right. The caller names the flag or the field.
 */
#pragma once
#include "common/clock.h"

struct typed_time {
    int64_t at;
    int64_t length_ms; /* of the day, minute or second that it names; 0 for a span */
};

/* A span back from `now`, a day, or a time with or without seconds. Without an offset it is UTC. */
MUST_CHECK bool typed_time_parse(struct str text, int64_t now, struct typed_time *out,
                                 struct error *err);
