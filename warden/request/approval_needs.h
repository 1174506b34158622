/* approval_needs - what the ask rules demand of a request, as its row keeps it. */
#pragma once
#include "warden/policy/policy.h"

void approval_needs_put(struct buf *out, const char *key, const struct decision *decision);
/* The text for row->needs. */
MUST_CHECK bool approval_needs_write(struct arena *arena, const struct decision *decision,
                                     struct str *out, struct error *err);
MUST_CHECK bool approval_needs_read(struct arena *arena, const struct json *item,
                                    struct approval_need *out, struct error *err);

/* The shortest wait that any of them allows. */
int64_t approval_needs_wait_ms(const struct decision *decision);
