/* decision - judge a request, put the decision on the record, and act on it.
 *
 * On a request's arrival these fill in its one event: see received_event.h.
 */
#pragma once
#include "warden/request/approval_prompt.h"

/* Gives the row its action, audits the decision, raises its alert and reserves what it takes of
 * limits. One that needs a trial or has a `lookup` is no verdict yet, and gets no event. */
MUST_CHECK bool decision_record(struct txn *txn, struct request_row *row,
                                const struct request *request, const struct decision *decision,
                                struct error *err);

/* Zeroed, it is made from the row and the present rules, in the transaction's arena. A batch fills
 * it in, with a decision whose `lookup` it has loaded, and which is then replaced. */
struct evaluation {
    const struct rules *rules;
    struct arena *arena;
    struct request *request;
    struct decision *decision;
};

/* Judges a stored request again, and records that: in its turn within a batch, after a trial, and
 * at its last approval. It is denied if the rules would make another action of it than the row has.
 */
MUST_CHECK bool request_reevaluate(const struct service *service, struct txn *txn,
                                   struct request_row *row, struct evaluation *evaluation,
                                   struct error *err);

/* Whether a request that ended as `allowed` may still go ahead. *objection is empty if so. Do not
 * commit afterwards: judging it again gives back what it took of limits. */
MUST_CHECK bool request_confirm(const struct service *service, struct txn *txn,
                                struct request_row *row, struct str *objection, struct error *err);

/* What the present rules make of a stored request. Both are empty if they allow it, or if it would
 * take a trial to tell. */
struct outlook {
    struct str denial; /* why it cannot go ahead. It may quote sensitive values */
    struct str needs;  /* as a row keeps them */
};
/* Do not commit afterwards, as above. */
MUST_CHECK bool request_foresee(const struct service *service, struct txn *txn, struct str id,
                                struct outlook *out, struct error *err);

/* Makes the move that a recorded decision calls for. `batch` is as for prompt_begin(). */
MUST_CHECK bool decision_apply(const struct service *service, struct txn *txn,
                               struct prompt_batch *batch, struct request_row *row,
                               const struct decision *decision, struct error *err);
/* Lets it go ahead, by the rules' word or by people's. */
MUST_CHECK bool request_proceed(const struct service *service, struct txn *txn,
                                struct request_row *row, const struct decision *decision,
                                struct str reason, struct error *err);
