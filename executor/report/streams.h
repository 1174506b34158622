/* streams - a report's `stdout` and `stderr`, and all that says how they differ from the bytes. */
#pragma once
#include "executor/report/report.h"

/* With at most `room` bytes of each. Returns how many masks it saw, which the filter may not have
 * counted. */
uint64_t streams_put(const struct report *report, size_t room, struct buf *out);
