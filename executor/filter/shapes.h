/* shapes - one pattern for the credentials that can be told by their looks. */
#pragma once
#include "common/pattern.h"

/* Compiled once, and kept for the life of the process. Any thread may call it. */
MUST_CHECK bool shapes_pattern(const struct pattern **out, struct error *err);
