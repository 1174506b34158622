/* preview_card - the data for pages/preview.html. */
#pragma once
#include "common/json.h"

/* `preview` is in the form of warden/request/preview.h. Adds nothing for NULL. */
void preview_card_put(struct buf *data, const struct json *preview);
