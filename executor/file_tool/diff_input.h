/* diff_input - a file before and after a change, as the two texts that a diff compares.
 *
 * Secrets are masked first, since a hunk may hold too little of one to recognise it. Hidden
 * characters are spelled out. Where the masked values are not the same on both sides, each has a
 * number, so that a line shows as changed if and only if it is.
 */
#pragma once
#include "common/arena.h"
#include "executor/filter/marked.h"

/* Appends to both buffers. */
MUST_CHECK bool diff_input_write(struct arena *arena, const struct marked sides[static 2],
                                 struct buf out[static 2], struct error *err);
