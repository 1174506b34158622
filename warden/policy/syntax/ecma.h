/* ecma - a whole-value pattern of ours, in the dialect of JSON Schema (ECMA-262, with Unicode).
 *
 * Only the syntax that both dialects share is carried over: a model API refuses a whole request
 * over one pattern that it cannot compile.
 */
#pragma once
#include "common/buf.h"

/* `source` has compiled as PCRE. False, with a part of it added, if it uses anything else. */
MUST_CHECK bool ecma_add_pattern(struct buf *out, struct str source);
