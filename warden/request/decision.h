/* decision - put a decision on the record, and act on it.
 *
 * These change the row in memory, and add events and messages. The caller saves the row. On a
 * request's arrival they fill in its one event: see received_event.h.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

/* Gives the row its action, audits the decision and raises its alert. One that has an
 * `inspection` or a `recall` is no verdict yet, and gets no event. */
MUST_CHECK bool decision_record(struct txn *txn, struct request_row *row,
                                const struct request *request, const struct decision *decision,
                                struct error *err);

/* Raises the alert, unless each of the rules that call for one has raised it before. */
MUST_CHECK bool decision_alert(struct txn *txn, struct request_row *row,
                               const struct request *request, const struct decision *decision,
                               struct error *err);

/* Whether following it involves other requests, so that the row has to be stored first. */
bool decision_needs_stored_row(const struct decision *decision);
MUST_CHECK bool decision_apply(const struct service *service, struct txn *txn,
                               struct request_row *row, const struct decision *decision,
                               struct error *err);

/* Lets it go ahead, by the rules' word or by people's. */
MUST_CHECK bool request_proceed(const struct service *service, struct txn *txn,
                                struct request_row *row, const struct decision *decision,
                                struct str reason, struct error *err);

/* What the present rules say of a stored request, at the present time. It is a deny if they would
 * make another action of it than the row has. Both results live in the transaction's arena. */
MUST_CHECK bool decision_decide_again(const struct service *service, struct txn *txn,
                                      const struct request_row *row, struct request *request,
                                      struct decision *decision, struct error *err);
