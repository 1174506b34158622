/* session - browsers' cookies, and telling our own forms from those of other sites.
 *
 * A form's `csrf` field is a random number, and a digest of it and a cookie that no other site can
 * read: the session's or, before there is one, the visitor's, which stands for nobody.
 *
 * With `sso_header` there is no session. A proxy names the account in every request, and forms
 * rest on the visitor's cookie together with that name.
 */
#pragma once
#include "common/digest.h"
#include "warden/web/exchange.h"

/* A route's guard. Admits who is signed in, and a POST only from one of our forms. */
bool session_guard(struct exchange *x, struct error *err);
/* Sets x->account if somebody is signed in. */
MUST_CHECK bool session_identify(struct exchange *x, struct error *err);
struct digest session_csrf(const struct exchange *x);

/* After any form has been answered. If it was not accepted, the browser keeps its `note` for the
 * account in its `typist`: by then the session may have ended, or be somebody else's. */
MUST_CHECK bool session_keep_note(struct exchange *x, struct error *err);
/* The `note` of the form that was sent, or else the one that is kept for x->account and the page
 * at that path. */
MUST_CHECK bool session_typed_note(struct exchange *x, struct str page, struct str *out,
                                   struct error *err);

/* When x->account last proved who it is. 0 if that is not known, as with `sso_header`. */
MUST_CHECK bool session_signed_in_at(const struct exchange *x, int64_t *out, struct error *err);

/* These set or clear the cookie, and drop a note that is not `account`'s. The caller commits. */
MUST_CHECK bool session_start(struct exchange *x, struct txn *txn, struct str account,
                              int64_t proved_at, struct error *err);
MUST_CHECK bool session_end(struct exchange *x, struct txn *txn, struct error *err);

/* The guard of the forms that sign in, so that no other site can sign a browser in. */
bool session_visitor_guard(struct exchange *x, struct error *err);
/* The visitor's cookie, which is set if the browser has none; and the `csrf` of such a form. */
MUST_CHECK bool session_visitor_secret(struct exchange *x, struct str *out, struct error *err);
MUST_CHECK bool session_visitor_csrf(struct exchange *x, struct digest *out, struct error *err);
/* form_repeat_link() for a visitor. */
MUST_CHECK bool session_repeat_link(struct exchange *x, struct error *err);
