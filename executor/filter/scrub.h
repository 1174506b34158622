/* scrub - turn bytes into text that is harmless on a terminal.
 *
 * Escape sequences (ECMA-48) and control characters go, but for tab, newline and CRLF. A lone
 * carriage return becomes a newline. NUL and what is not UTF-8 become U+FFFD.
 */
#pragma once
#include "executor/filter/altered.h"
#include "executor/filter/window.h"

#define SCRUB_REPLACEMENT STR("\xEF\xBF\xBD")

enum { SCRUB_MOST = 8 }; /* the most that one step appends */

/* Starts zeroed. */
struct scrub {
    bool uncovers; /* drop ESC alone, and NUL, to see the text that they would hide */
    enum { SCRUB_TEXT, SCRUB_RETURN, SCRUB_ESCAPE, SCRUB_MODE, SCRUB_CSI, SCRUB_STRING } state;
    char partial[4]; /* of a character */
    size_t partial_len;
    unsigned char held_mark; /* of that character, or of the carriage return */
    unsigned altered;        /* so far */
};

/* True if scrubbing could change no more than line ends. */
bool scrub_is_plain(struct str bytes);
/* Takes bytes [from, to) of `in` with their marks, for as long as `out` has fewer than `full`.
 * Returns where it stopped. `out` has room for SCRUB_MOST more, and gets whole characters only. */
size_t scrub_add(struct scrub *scrub, const struct window *in, size_t from, size_t to,
                 struct window *out, size_t full);
void scrub_end(struct scrub *scrub, struct window *out);
/* Appends a whole text, scrubbed and no more. Returns the `enum altered` that apply. */
unsigned scrub_whole(struct str bytes, struct buf *out);

/* Leads from places in scrubbed text back to the bytes. Set the first three. */
struct scrub_origin {
    struct scrub scrub;
    struct str rest;
    unsigned char *marks; /* of `rest` */
    size_t made;          /* of what came before `rest` */
};
/* Marks the bytes that [from, to) of the text is made of. Calls have to come in its order. */
void scrub_mark_origin(struct scrub_origin *origin, size_t from, size_t to);
