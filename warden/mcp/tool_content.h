/* tool_content - what a tool's answer has beside its text, as an MCP client gets it.
 *
 * Trust:   it is hostile, and has been filtered. A client may show any of it to a model, with or
 *          without the text, so what is untrusted has a label of its own.
 */
#pragma once
#include "common/document.h"

/* Puts the data between two lines that hold its SHA-256, which it therefore cannot hold itself. */
void tool_content_add_labelled(struct buf *text, struct str data);
void tool_content_put_text(struct doc content, struct str text);

/* Adds those blocks that the client's revision has and its SDK would accept: it would refuse the
 * whole answer for one. The text mentions the others. */
void tool_content_put_blocks(struct doc content, const struct json *blocks, struct str revision,
                             bool is_untrusted);
/* Adds `structuredContent`, which is always an object. */
void tool_content_put_structured(struct doc answer, const struct json *value, bool is_untrusted);
