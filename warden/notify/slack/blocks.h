/* blocks - write a Slack message in Block Kit.
 *
 * Trust:   every `struct str` here may be hostile. It goes into the `text` elements of a rich_text
 *          block, in which Slack reads no markup, with its hidden characters spelled out. A
 *          `const char *` is our own.
 * Errors:  show at doc_finish().
 */
#pragma once
#include "common/document.h"
#include "common/text.h"

#define BLOCKS_BYTES (64 * KIB)
#define BLOCKS_WHOLE SIZE_MAX

struct blocks {
    struct doc list; /* of all blocks */
    struct doc text; /* the paragraphs of the rich_text block */
};

/* Fills in a message, with `title` as its header and notification, and then a rich_text block. */
struct blocks blocks_begin(struct doc message, const char *title);
struct doc blocks_element(struct doc parent, const char *key, const char *type);
struct doc blocks_container(struct doc list, const char *type); /* returns its `elements` */

/* Each of these is a paragraph. Text that takes more than `room` bytes is cut, and says so. */
void blocks_line(struct doc out, struct str label, struct str text, size_t room);
void blocks_quote(struct doc out, struct str label, struct str remark, struct str text,
                  enum text_lines lines, size_t room);
void blocks_link(struct doc out, const char *words, struct str site, struct str request);
/* The justification and the source log line, marked as the agent's own. */
void blocks_claims(struct doc out, struct str justification, struct str source_log_line);

/* The bytes of `text` as it would be shown. */
size_t blocks_width(struct str text, enum text_lines lines);
