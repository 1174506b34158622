/* origin_values - the addresses, URLs and commands among a request's parameters, whose origin an
 * approver may want to know. No verdict depends on them.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/policy/value.h"

/* Sets decision->origin_values, to the first few. */
MUST_CHECK bool origin_values_find(struct arena *arena, const struct value *parameters,
                                   struct decision *decision, struct error *err);
