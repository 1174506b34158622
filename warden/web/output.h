/* output - a result's `output` for people to read. A member that this does not know is shown too.
 */
#pragma once
#include "common/json.h"

/* Puts `output_facts` and `output_files` for result.html: all but the two streams. */
void output_put(struct buf *data, const struct json *output);
