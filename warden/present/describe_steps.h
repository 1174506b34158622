/* describe_steps - write the `steps` of a command as one line of shell. For describe.c. */
#pragma once
#include "common/json.h"

/* False if they hold anything that the line would not show. */
MUST_CHECK bool describe_steps(struct buf *out, const struct json *steps);
