/* mime - the parts of a plain-text message (RFC 5322, 2045 and 2047), in short lines of ASCII.
 *
 * Trust:   text is hostile UTF-8. None of it can start a header or end the message.
 */
#pragma once
#include "common/buf.h"

void mime_add_date(struct buf *out, int64_t ms);
void mime_add_subject(struct buf *out, struct str text);
/* The last headers, and the text. Line ends become CRLF, and the last line gets one. */
void mime_add_body(struct buf *out, struct str text);
