/* since - the flag --since: a span back from now, or a time. */
#pragma once
#include "common/error.h"

/* NULL leaves *since alone. */
MUST_CHECK bool since_read(const char *text, int64_t *since, struct error *err);
