/* mask - take a request's sensitive values out of what is shown of it.
 *
 * `sensitive` is a JSON list of strings, from warden/policy/sensitive.h. If it is empty text,
 * nothing is changed, at no cost. A value is found whatever its ASCII case, under JSON's escapes
 * and percent-encoding, and by any eight bytes of it. One of under four bytes is found only as a
 * word of its own, but for in an action's `run` and `sandbox`.
 *
 * Trust:   everything is hostile. The work grows with the lengths, not with their product.
 * Memory:  a changed text lives in the arena.
 */
#pragma once
#include "common/arena.h"

#define MASK "[masked]"
#define MASKED_DIGEST "masked"

MUST_CHECK bool mask_text(struct arena *arena, struct str sensitive, struct str *text,
                          struct error *err);
/* For our own JSON, or empty text. Keys and our own names stay. Digests go, since a guess could be
 * checked against them, and so does base64. */
MUST_CHECK bool mask_json(struct arena *arena, struct str sensitive, struct str *json,
                          struct error *err);
/* For an object of parameters. */
MUST_CHECK bool mask_parameters(struct arena *arena, struct str sensitive, struct str *json,
                                struct error *err);

/* Masks whole each member that has one of these keys, in an object and those nested in it. They are
 * separated by spaces; NULL is none. */
MUST_CHECK bool mask_members(struct arena *arena, const char *keys, struct str *json,
                             struct error *err);

/* Adds the values of `more` to those of *sensitive. */
MUST_CHECK bool mask_join(struct arena *arena, struct str more, struct str *sensitive,
                          struct error *err);
