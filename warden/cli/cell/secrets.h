/* secrets - those that the executor of a cell, or of its changes, is told about. */
#pragma once
#include "common/config.h"
#include "common/json.h"
#include "common/secret.h"

/* The rule file's, which are in the terms, or else those of `executor.secrets`; and `own` too. One
 * that this machine lacks is left out, unless there is an `own` list and the cell needs it. */
MUST_CHECK bool cell_secrets(struct arena *arena, const struct config *config,
                             const struct json *terms, struct secret_list own,
                             struct secret_list *out, struct error *err);
