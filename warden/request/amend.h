/* amend - "approve with a change": put a request with other parameters in a waiting one's place.
 *
 * The original ends as `rejected`, so that no agent can take the change for a yes to what it asked.
 * Its result names the new request, which is the agent's like any other: the rules judge it
 * afresh, and no approval of the original counts for it.
 *
 * Trust:   the edit is a person's, and is checked as an agent's parameters are.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/requests.h"

/* Zeroed, it changes nothing. */
struct edit {
    const struct json *set; /* NULL, or an object: parameters to add or replace */
    struct str_list unset;
};

static inline bool edit_is_empty(struct edit edit)
{
    return !json_first(edit.set) && edit.unset.count == 0;
}

/* Whether the parameters of a request with this action can be changed at all. */
bool amend_is_possible(const struct json *action);

/* The new request, which is not stored yet. Unless *has_same_tool, its action differs from the
 * original's by more than the edit. ERR_INVALID has a sentence for the person. */
MUST_CHECK bool amend_prepare(const struct service *service, struct txn *txn,
                              const struct request_row *original, struct edit edit,
                              struct request_row **out, bool *has_same_tool, struct error *err);
/* What the original's agent is to be told. `note` may be empty. */
MUST_CHECK bool amend_explain(struct txn *txn, const struct request_row *amended, struct edit edit,
                              struct str note, struct result *out, struct error *err);
/* Stores and judges it, once the original has ended. The caller has frozen_hold(). If it is
 * refused at once, that is ERR_INVALID with a sentence for the person: do not commit then. */
MUST_CHECK bool amend_submit(const struct service *service, struct txn *txn,
                             const struct request_row *original, struct request_row *amended,
                             struct str account, struct error *err);
