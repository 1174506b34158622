/* json_schema - a declaration as JSON Schema (2020-12), in the keywords that model APIs take. */
#pragma once
#include "warden/policy/value.h"

MUST_CHECK bool json_schema_put(struct arena *arena, struct buf *out, const char *key,
                                const struct parameter *declared, const struct scope *scope,
                                struct error *err);
