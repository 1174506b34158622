/* request_content - a request's body, action and result, read from its events. For warden/store/.
 *
 * What an event holds is not stored again: the column of `requests` is then NULL. That goes for
 * `digest` too, in a row that was final on arrival. A row has a text of its own where no event has
 * it: an action that has no verdict yet, or the result of a request whose events were pruned.
 *
 * Errors:  ERR_INVALID if the trail lacks what a row has left to it.
 */
#pragma once
#include "warden/store/requests.h"

/* A row whose body, action, digest and result are all there, and empty. */
struct request_row request_content_none(struct str id);

/* Fills in those of the four whose `ptr` is NULL, as sql_text() leaves it. It sees this
 * transaction's own events too. `verdicts` is NULL, or gets for each row the payload with its first
 * verdict, if it has one. */
MUST_CHECK bool request_content_load(struct txn *txn, struct request_rows rows,
                                     struct str *verdicts, struct error *err);
