/* ecma - patterns to and from the dialect of JSON Schema (ECMA-262, with Unicode). */
#pragma once
#include "common/regex.h"

/* A whole-value pattern of ours, in that dialect. `source` has compiled as PCRE. Only the syntax
 * that both share is carried over, since a model API refuses a whole request over one pattern that
 * it cannot compile: false, with a part of it added, if it uses anything else. */
MUST_CHECK bool ecma_add_pattern(struct buf *out, struct str source);

/* A pattern of that dialect, which may match anywhere. Fails like regex_new(). */
MUST_CHECK bool ecma_compile(struct arena *arena, struct str source, const struct regex **out,
                             struct error *err);
