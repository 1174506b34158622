/* audit_watermark - the event number up to which the trail can no longer gain events.
 *
 * An event gets its number before its transaction commits, so a smaller number can appear after a
 * larger one. Whoever reads onward from a number has to stop at the watermark, or would skip it.
 *
 * Threads: the caller holds no transaction, and begins the one that reads afterwards.
 */
#pragma once
#include "warden/store/store.h"

/* No further event will get a number up to *watermark. That is `known` if nothing newer has settled
 * within a second. */
MUST_CHECK bool audit_watermark_find(struct store *store, int64_t known, int64_t *watermark,
                                     struct error *err);
