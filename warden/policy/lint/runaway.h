/* runaway - search for a text on which a regular expression reaches the matcher's cap.
 *
 * The pattern is read only roughly, to make texts that lead up to each repetition and go on
 * repeating it. Those are then matched for real, so a find is a proof, and no find is none.
 */
#pragma once
#include "common/pattern.h"

/* The text is `lead`, `count` times `piece`, and an ending that does not fit. */
struct runaway {
    struct str lead, piece;
    size_t count; /* 0 if none was found */
};

/* Tries no text of more than `max_length` bytes. Fails only for lack of memory. */
MUST_CHECK bool runaway_find(struct arena *arena, struct str source, enum pattern_mode mode,
                             size_t max_length, struct runaway *out, struct error *err);
