/* sensitive - find the values that a request has for parameters with `sensitive: true`.
 *
 * The result is a JSON list of strings for warden/model/mask.h, or empty text if there is none.
 * It lives in the arena. If any tool has such a parameter, whatever an invalid request has that
 * matches no declaration counts too.
 *
 * Trust:   the request is hostile, and need not be valid.
 */
#pragma once
#include "warden/policy/policy.h"

/* `request` is as far as request_parse() got with `body`. If that is empty, the request's
 * parameters alone are looked at. `action` is zeroed unless they were valid. */
MUST_CHECK bool sensitive_find(struct arena *arena, const struct rules *rules, struct str body,
                               const struct request *request, const struct action *action,
                               struct str *out, struct error *err);
/* The same for a message that will not be judged. */
MUST_CHECK bool sensitive_find_in_bytes(struct arena *arena, const struct rules *rules,
                                        struct str body, struct str *out, struct error *err);
