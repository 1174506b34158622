/* guesses - refuse a write that would have the server test a guess at a masked value.
 *
 * Constraints, indexes, policies and generated columns see the real values. Whether a write gets
 * past one shows in its error, its rows, its verdict and its time, even if it is rolled back. So
 * this goes by the catalogue alone, before the write runs, and a refusal says nothing of any row.
 * It follows views, partitions, children and cascades, but not triggers or rules.
 *
 * Errors:  as in connection.h.
 */
#pragma once
#include "executor/database/masks.h"

/* `trusted` names constraints and the like that are let off, and may be NULL. */
MUST_CHECK bool guesses_check(const struct masks *masks, struct column_writes writes,
                              const struct json *trusted, struct error *err);
