/* null_masked - a statement with NULL wherever it names a masked value.
 *
 * What comes of such a value is masked anyway. But if the server worked it out, a guess could be
 * tested by whether the statement fails, by its time, or by what EXPLAIN ANALYZE counts.
 *
 * Memory:  the text lives in the arena, or is the one that was given.
 * Errors:  ERR_INVALID, with a sentence for the agent.
 */
#pragma once
#include "executor/database/column_flow.h"

/* `flow` has followed the tree of `text`. Types and the names of columns stay as they were. */
MUST_CHECK bool null_masked(struct column_flow *flow, struct str text, struct str *out,
                            struct error *err);
