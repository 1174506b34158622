/* scrub - turn bytes into text that is harmless on a terminal.
 *
 * Escape sequences (ECMA-48) and control characters go, but for tab, newline and CRLF. A lone
 * carriage return becomes a newline. NUL and what is not UTF-8 become U+FFFD.
 */
#pragma once
#include "executor/filter/window.h"

enum { SCRUB_MOST = 8 }; /* the most that one step appends */

/* Starts zeroed. */
struct scrub {
    bool keep_sequences; /* drop the ESC alone, to see the text that it would hide */
    enum { SCRUB_TEXT, SCRUB_RETURN, SCRUB_ESCAPE, SCRUB_MODE, SCRUB_CSI, SCRUB_STRING } state;
    char partial[4]; /* of a character */
    size_t partial_len;
    unsigned char held_mark; /* of that character, or of the carriage return */
};

/* True if scrubbing could change no more than line ends. */
bool scrub_is_plain(struct str bytes);
/* Takes bytes [from, to) of `in` with their marks, for as long as `out` has fewer than `full`.
 * Returns where it stopped. `out` has room for SCRUB_MOST more, and gets whole characters only. */
size_t scrub_add(struct scrub *scrub, const struct window *in, size_t from, size_t to,
                 struct window *out, size_t full);
void scrub_end(struct scrub *scrub, struct window *out);
