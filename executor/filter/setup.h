/* setup - the filter for one action: the secrets, the setting `executor.mask` and its own `mask`.
 */
#pragma once
#include "common/config.h"
#include "executor/filter/filter.h"

/* `action` may be NULL. */
MUST_CHECK bool setup_filter(struct arena *arena, const struct config *config,
                             struct str_list secrets, const struct json *action,
                             struct filter **out, struct error *err);
