/* content - one block of a tool's answer: text, an image, audio, a resource or a link to one.
 *
 * Trust:   the block is hostile. Bytes cannot be masked without breaking them, so a block whose
 *          bytes hold a secret is left out.
 */
#pragma once
#include "executor/report/report.h"

/* One of a kind that we do not know is sound, and gets a note. */
bool content_is_sound(const struct json *block);

struct content {
    struct report *report;
    struct buf blocks; /* JSON, without the brackets */
    size_t text_room;  /* what the resources' texts may still take of the limit `output` */
};

/* Adds the block's text to the report's stdout, or else a line that says what stands here. All but
 * plain text also goes to `blocks`, filtered. */
void content_add(struct content *content, const struct json *block);
