/* reception - the event request.received, which tells all that a request's arrival settled.
 *
 * Most requests are judged and answered in the transaction that takes them in. So this event stays
 * open until then, and takes the verdict and the answer in: one row in place of three. A verdict or
 * an answer that comes later is an event of its own.
 */
#pragma once
#include "warden/intake/arrival.h"

/* While it is open, the row's `reception` points to it. */
struct reception {
    struct request_row *row;
    struct audit_place *place;
    struct buf payload; /* an object that lacks its closing brace; add members to it */
};

/* *reception starts zeroed, and has to be closed before the commit, or else released. */
MUST_CHECK bool reception_open(struct txn *txn, struct reception *reception,
                               struct request_row *row, const struct arrival *arrival,
                               struct error *err);
/* `result` is the answer that the row has just been given, or empty. */
MUST_CHECK bool reception_close(struct txn *txn, struct reception *reception, struct str result,
                                struct error *err);
bool reception_is_open(const struct reception *reception);
void reception_release(struct reception *reception);
