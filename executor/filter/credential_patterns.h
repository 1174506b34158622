/* credential_patterns - one pattern for the credentials that can be told by their looks. */
#pragma once
#include "common/regex.h"

/* Compiled once, and kept for the life of the process. Any thread may call it. */
MUST_CHECK bool credential_patterns_get(const struct regex **out, struct error *err);
