/* setup - the filter for one action, from the secrets, `executor.mask` and the action's `mask`.
 *
 * Errors:  ERR_INVALID for a mask that is malformed.
 */
#pragma once
#include "common/config.h"
#include "executor/filter/filter.h"

/* `action` may be NULL. */
MUST_CHECK bool setup_filter(struct arena *arena, const struct config *config,
                             struct str_list secrets, const struct json *action,
                             struct filter **out, struct error *err);
