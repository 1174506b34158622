/* edit_form - the fields in which an approver changes a request's parameters.
 *
 * There is one for each parameter, named by its place: the form's digest pins the action. A text
 * is edited as it is. Other values are edited as JSON, and so is a text with characters that a
 * browser would alter or hide.
 */
#pragma once
#include "warden/request/amend.h"
#include "warden/web/exchange.h"

/* For edit.html. Fields that have been sent keep what was typed. */
MUST_CHECK bool edit_form_put(struct exchange *x, struct doc data, const struct json *action,
                              struct error *err);
/* ERR_INVALID has a sentence for the person. */
MUST_CHECK bool edit_form_read(struct exchange *x, const struct json *action, struct edit *out,
                               struct error *err);
