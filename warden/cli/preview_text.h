/* preview_text - a preview (warden/prelude/preview.h) for a terminal.
 *
 * Trust:   it is hostile. Nothing in it can move the cursor or pass for a line of ours.
 */
#pragma once
#include "common/json.h"

/* Adds nothing for NULL. */
void preview_text_add(struct buf *out, const struct json *preview);
