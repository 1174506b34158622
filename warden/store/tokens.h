/* tokens - bearer secrets. A token is shown once; only its SHA-256 is kept. */
#pragma once
#include "warden/store/store.h"

enum token_kind {
    TOKEN_AGENT,   /* an agent over HTTP */
    TOKEN_CELL,    /* the same, and only the door of its cell holds it */
    TOKEN_API,     /* an account over HTTP */
    TOKEN_BROWSER, /* an account's cookie */
    TOKEN_LINK,    /* signs an account in */
};

#define TOKEN_FOREVER 0

MUST_CHECK bool tokens_issue(struct txn *txn, enum token_kind kind, struct str subject,
                             int64_t life_ms, struct str *token, struct error *err);
/* Whose it is: the zeroed str for a token that is unknown, expired or of another kind. */
MUST_CHECK bool tokens_check(struct txn *txn, enum token_kind kind, struct str token,
                             struct str *subject, struct error *err);
/* Ties an agent's token to one session, for good. */
MUST_CHECK bool tokens_tie(struct txn *txn, struct str token, struct str session,
                           struct error *err);
/* TOKEN_CELL or TOKEN_AGENT, by its prefix. A forged prefix makes it an unknown token. */
enum token_kind tokens_agent_kind(struct str token);
/* tokens_check() for an agent's, of either kind. *session is empty unless it is tied. */
MUST_CHECK bool tokens_check_agent(struct txn *txn, struct str token, struct str *agent,
                                   struct str *session, struct error *err);
/* Like tokens_check(), and it ends: of two callers only one gets the subject. */
MUST_CHECK bool tokens_use_up(struct txn *txn, enum token_kind kind, struct str token,
                              struct str *subject, struct error *err);
MUST_CHECK bool tokens_revoke_all(struct txn *txn, enum token_kind kind, struct str subject,
                                  size_t *count, struct error *err);
MUST_CHECK bool tokens_drop_expired(struct txn *txn, struct error *err);
