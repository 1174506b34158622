/* body - the JSON that an `http` tool sends, written as YAML with parameters in it.
 *
 * A value that is one parameter and nothing else keeps that parameter's type, and is left out if
 * the parameter is absent. Any other template is a string. Keys are fixed.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/template.h"

struct body;

MUST_CHECK bool body_load(struct arena *arena, const struct parameter *parameters,
                          const struct node *node, const struct body **out, struct error *err);
bool body_is_absent(const struct body *body, const struct value *parameters); /* NULL is */
/* Writes the value, which must not be absent, after its key. */
MUST_CHECK bool body_put(struct arena *arena, struct buf *out, const struct body *body,
                         const struct value *parameters, const struct scope *scope,
                         struct error *err);
