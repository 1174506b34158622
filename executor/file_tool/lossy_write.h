/* lossy_write - refuse to store what a read made of a file over the file itself.
 *
 * Nothing is remembered of reads, and the agent may have changed the text since. So this looks for
 * the traces of masking, scrubbing and cutting that the new content has and the file has not.
 *
 * Errors:  ERR_INVALID, with a phrase that names the way out and quotes nothing of the file.
 */
#pragma once
#include "executor/filter/filter.h"

/* `limit` is the most that one read returns. */
MUST_CHECK bool lossy_write_check(struct arena *arena, struct filter *filter, struct str file,
                                  struct str content, size_t limit, struct error *err);
