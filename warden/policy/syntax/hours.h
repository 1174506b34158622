/* hours - a weekly window of local time: "Mon-Fri 09:00-17:00 Europe/Berlin".
 *
 * Days are names and ranges with commas between; a range may wrap (Fri-Mon). The window excludes
 * its end. One that ends before it starts runs over midnight, and belongs to the day it starts on.
 *
 * Errors:  ERR_INVALID.
 * Threads: nothing changes once parsed, and asking does no I/O.
 */
#pragma once
#include "warden/policy/syntax/zone.h"

struct hours {
    unsigned days;         /* bit 0 is Monday */
    int64_t start, length; /* in minutes */
    const struct zone *zone;
};

MUST_CHECK bool hours_parse(struct arena *arena, struct str text, struct hours *out,
                            struct error *err);
bool hours_include(const struct hours *hours, int64_t now_ms);
bool hours_are_all(const struct hours *hours);
