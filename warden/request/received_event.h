/* received_event - the event request.received, which tells all that a request's arrival settled.
 *
 * Most requests are judged and answered in the transaction that takes them in. So this event stays
 * open until then, and takes the verdict and the answer in: one row in place of three. A verdict or
 * an answer that comes later is an event of its own.
 */
#pragma once
#include "warden/request/raw_message.h"

/* While it is open, the row's `received event` points to it. */
struct received_event {
    struct request_row *row;
    struct buf payload; /* an object that lacks its closing brace; add members to it */
};

/* *received event starts zeroed, and has to be closed before the commit, or else released. */
MUST_CHECK bool received_event_open(struct txn *txn, struct received_event *received_event,
                                    struct request_row *row, const struct raw_message *arrival,
                                    struct error *err);
/* `result` is the answer that the row has just been given, or empty. */
MUST_CHECK bool received_event_close(struct txn *txn, struct received_event *received_event,
                                     struct str result, struct error *err);
bool received_event_is_open(const struct received_event *received_event);
void received_event_release(struct received_event *received_event);
