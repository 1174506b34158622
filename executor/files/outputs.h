/* outputs - the files that a job is asked to leave in /work, as the member `files` of its report.
 *
 * Trust:   what a job left is hostile. No link is followed, and only plain files are opened.
 * Errors:  none. A file that cannot be returned is named, with its `problem`.
 */
#pragma once
#include "executor/filter/filter.h"
#include "executor/report/kept.h"

enum { OUTPUTS_MAX = 32 };
#define OUTPUTS_BYTES (384 * KIB)      /* of all the files together */
#define OUTPUTS_JSON_BYTES (640 * KIB) /* which leaves the streams room in a report */

/* Once nothing of the job is alive. `names` is checked, and `out` has OUTPUTS_JSON_BYTES.
 * A file that is too large for it goes to `kept`. Returns the `enum altered` that apply to any of
 * the texts. */
unsigned outputs_collect(int work, const struct json *names, struct filter *filter,
                         struct kept *kept, struct buf *out);
