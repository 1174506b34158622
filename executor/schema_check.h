/* schema_check - what every reader of an action (docs/messages.md) checks of its objects.
 *
 * A key that this version does not know may be a restriction, so it refuses the job.
 *
 * Errors:  ERR_INVALID. `what` names the object in the sentence: "sandbox", "a door".
 */
#pragma once
#include "common/json.h"

/* It has no keys but `keys`, which are separated by spaces. */
MUST_CHECK bool schema_check_keys(const struct json *object, const char *what, const char *keys,
                                  struct error *err);
/* Those of `keys` that it has are of this type. */
MUST_CHECK bool schema_check_type(const struct json *object, const char *what, const char *keys,
                                  enum json_type type, struct error *err);
