/* mend - make JSON text readable that has half a character in it.
 *
 * A server that cuts a string in UTF-16 or in bytes may leave half of an emoji at its end.
 */
#pragma once
#include "common/buf.h"

/* Appends the text with U+FFFD for each lone surrogate, and each byte that is not UTF-8. */
void mend_json(struct str text, struct buf *out);
