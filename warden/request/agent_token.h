/* agent_token - issuing and revoking an agent's tokens, each with its audit event.
 *
 * The caller commits. `actor` is as in an audit_subject.
 */
#pragma once
#include "warden/policy/sources/session_terms.h"
#include "warden/store/tokens.h"

struct agent_token {
    enum token_kind kind; /* TOKEN_AGENT, TOKEN_CELL or TOKEN_START */
    struct str agent;
    struct str session;         /* empty: it is tied to none */
    int64_t life_ms;            /* or TOKEN_FOREVER */
    struct str text;            /* set when it is issued, and in the transaction's arena */
    struct session_terms terms; /* a task takes the place of the one that the session had */
};

MUST_CHECK bool agent_token_issue(struct txn *txn, struct agent_token *token, struct str actor,
                                  struct error *err);
MUST_CHECK bool agent_token_revoke(struct txn *txn, const struct agent_token *token,
                                   struct str actor, struct error *err);
/* Adds the task of its terms to the session's. *added is false if that has no live token. */
MUST_CHECK bool agent_token_add_task(struct txn *txn, const struct agent_token *token,
                                     struct str actor, bool *added, struct error *err);
/* Revokes all tokens of its session, and ends the task. */
MUST_CHECK bool agent_token_end_session(struct txn *txn, const struct agent_token *token,
                                        struct str actor, struct error *err);
/* Of all three kinds. */
MUST_CHECK bool agent_token_revoke_all(struct txn *txn, struct str agent, struct str actor,
                                       size_t *count, struct error *err);
