/* blocks - write a Slack message in Block Kit.
 *
 * Trust:   every `struct str` here may be hostile. It goes into the `text` elements of a rich_text
 *          block, in which Slack reads no markup, with its hidden characters spelled out. A
 *          `const char *` is our own.
 * Errors:  show at buf_finish().
 */
#pragma once
#include "common/json.h"
#include "common/text.h"

#define BLOCKS_BYTES (64 * KIB)
#define BLOCKS_WHOLE SIZE_MAX

/* Opens a message, with `title` as its header and notification, and then a rich_text block. */
void blocks_begin(struct buf *out, const char *title);

/* Each of these is a paragraph. Text that takes more than `room` bytes is cut, and says so. */
void blocks_line(struct buf *out, struct str label, struct str text, size_t room);
void blocks_quote(struct buf *out, struct str label, struct str remark, struct str text,
                  enum text_lines lines, size_t room);
void blocks_link(struct buf *out, const char *words, struct str site, struct str request);
/* The justification and the source log line, marked as the agent's own. */
void blocks_claims(struct buf *out, struct str justification, struct str source_log_line);

/* Ends the rich_text block. Further blocks may follow. */
void blocks_end_text(struct buf *out);
/* Ends the blocks. The message's object stays open, for its address. */
void blocks_end(struct buf *out);

/* The bytes of `text` as it would be shown. */
size_t blocks_width(struct str text, enum text_lines lines);
