/* form - make every form safe to send twice.
 *
 * A form that has done something answers with a redirect. That is kept for an hour, and whenever
 * the same browser sends the same form again, it gets that redirect and nothing is done. A form
 * from a page that was loaded anew is another one, because its `csrf` differs. Other replies are
 * not kept, so a form that was refused is tried again.
 *
 * Trust:   a redirect may set a session's cookie. So it is stored under a key that takes the
 *          browser's own cookie and the form's fields to make, and the database has neither.
 * Errors:  if a warden dies between the work and keeping its reply, the form is handled again. So
 *          a handler still has to refuse what must not happen twice.
 */
#pragma once
#include "warden/web/exchange.h"

/* Runs the handler of a POST whose guard has set x->form_secret, unless it is a repeat. A repeat
 * waits for the first one to end. */
MUST_CHECK bool form_answer(struct exchange *x, handler_fn *handler, struct error *err);
/* For the page of a link that works once, which a reload fetches while its form is under way.
 * Makes the reply if this browser has sent that form: one with the `token` of the query. */
MUST_CHECK bool form_repeat_link(struct exchange *x, struct error *err);
