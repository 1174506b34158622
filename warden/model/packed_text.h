/* packed_text - write a long text so that what it repeats stands in it once.
 *
 * A large request's parameters occur up to four times in its event, too far apart for Postgres's
 * compression to see. The last occurrence stays. The others become references to it, each
 * "\1START,LENGTH\1" in decimal bytes, with START counted back from the end of the packed text.
 * What a reference names holds no reference, and is whole characters. unpack() reads this in
 * SQL.
 */
#pragma once
#include "common/buf.h"

#define PACKED_TEXT_MARK '\1'

/* `text` is UTF-8 without the mark. Its first `quoted` bytes may repeat the rest with other escapes
 * and spaces, so short pieces are sought there too. */
void packed_text_add(struct buf *out, struct str text, size_t quoted);
/* Adds the text that `packed` stands for. False if that is malformed, which it may be. */
MUST_CHECK bool packed_text_unpack(struct buf *out, struct str packed);
