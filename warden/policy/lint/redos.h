/* redos - search for a text on which a regular expression reaches the matcher's cap.
 *
 * The pattern is read only roughly, to make texts that lead up to each repetition and go on
 * repeating it. Those are then matched for real, so a find is a proof, and no find is none.
 */
#pragma once
#include "common/regex.h"

/* The text is `lead`, `count` times `piece`, and an ending that does not fit. */
struct redos {
    struct str lead, piece;
    size_t count; /* 0 if none was found */
};

/* Tries no text of more than `max_length` bytes. Fails only for lack of memory. */
MUST_CHECK bool redos_find(struct arena *arena, struct str source, enum regex_mode mode,
                           size_t max_length, struct redos *out, struct error *err);
