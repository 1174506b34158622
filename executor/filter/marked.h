/* marked - exact bytes, with a mark on each that must not be shown. filter_mark() makes them.
 *
 * Trust:   a slice keeps its marks, so a part of a secret stays hidden.
 * Memory:  all is borrowed.
 */
#pragma once
#include "common/buf.h"

struct marked {
    struct str bytes;
    const unsigned char *marks; /* 0 or 1 */
};

/* Bytes [from, to), both clamped to the length. */
struct marked marked_slice(struct marked all, size_t from, size_t to);
bool marked_has_marks(struct marked all);
/* Takes the bytes that `rest` starts with, as long as they are marked alike. True if they are. */
bool marked_take_run(struct marked *rest, struct str *run);

enum marked_form {
    MARKED_EXACT,
    MARKED_TEXT,    /* as the filter leaves it */
    MARKED_SPELLED, /* with each hidden character and bad byte spelled out, as in \u{D} or \xE9 */
};
/* Appends them with FILTER_MASK for each marked run. Returns the `enum altered` that apply. */
unsigned marked_add(struct buf *out, struct marked all, enum marked_form form);
/* MARKED_SPELLED for bytes without marks. No two texts are spelled the same. */
void marked_add_spelled(struct buf *out, struct str bytes);
