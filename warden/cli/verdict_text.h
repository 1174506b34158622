/* verdict_text - a decision as `warden check` and `warden rules test` show it to people. */
#pragma once
#include "warden/policy/policy.h"

/* `trace` is NULL, or a detailed one to explain the decision by. */
void verdict_text_add(struct buf *out, struct str tool, const struct decision *decision,
                      const struct trace *trace);
/* The verdict's name, or "depends" if there is none until the staged changes are known. */
const char *verdict_text_word(const struct decision *decision);
