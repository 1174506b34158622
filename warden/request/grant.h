/* grant - "approve this for an hour, or N times".
 *
 * A grant is one account's approval, given ahead, of one action with the preview and the change set
 * that it saw. It counts as that account's approval would at the time of use, so it cannot lift a
 * deny, stand in for a second person, or outlast its giver's right to approve.
 */
#pragma once
#include "warden/request/quorum.h"
#include "warden/runtime/service.h"
#include "warden/store/grants.h"

/* The most that every rule of the quorum permits. Zeroed if one permits none. */
struct grant_terms grant_limit(const struct quorum *quorum);
/* If not, *why has a sentence for the person. */
MUST_CHECK bool grant_is_permitted(const struct quorum *quorum, struct grant_terms terms,
                                   struct error *why);

/* Replaces the account's earlier grant for the row's action. */
MUST_CHECK bool grant_give(struct txn *txn, const struct request_row *row, struct str account,
                           struct grant_terms terms, struct error *err);
/* If grants meet all of the needs, spends a use of each and sets row->decided_by. */
MUST_CHECK bool grant_use(struct txn *txn, struct request_row *row, struct str needs,
                          struct error *err);
MUST_CHECK bool grant_revoke(struct txn *txn, struct grant_choice choice, struct str actor,
                             size_t *count, struct error *err);
/* A sentence on why it would not count now, or NULL. Takes a transaction of its own. */
MUST_CHECK bool grant_find_obstacle(const struct service *service, const struct grant *grant,
                                    const char **out, struct error *err);
