/* streams - a report's `stdout` and `stderr`, and all that says how they differ from the bytes. */
#pragma once
#include "executor/report/report.h"

/* To keep a stream, the filter has to see this much of it: a secret may span the end of the part.
 */
#define STREAMS_RAW_BYTES (KEPT_PART_BYTES + 256 * KIB)
/* The most that keeping them adds to a report. */
#define STREAMS_KEPT_BYTES (4 * KEPT_MEMBER_BYTES)

struct streams_written {
    uint64_t cut[2]; /* bytes */
    uint64_t masked; /* places, which the filter may not have counted */
};

/* With at most `room` bytes of each. */
struct streams_written streams_put(const struct report *report, size_t room, struct buf *out);
/* Hands the report's keeper all of each stream that was cut to that room. */
void streams_keep(const struct report *report, size_t room, struct streams_written written);
