/* tokens - bearer secrets. A token is shown once; only its SHA-256 is kept. */
#pragma once
#include "warden/store/store.h"

enum token_kind {
    TOKEN_AGENT,   /* an agent over HTTP */
    TOKEN_CELL,    /* the same, and only the door of its cell holds it */
    TOKEN_START,   /* a person who may start an agent's cell */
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
/* Ties an agent's token to one session and, unless there are none, to these tools, for good. */
MUST_CHECK bool tokens_tie(struct txn *txn, struct str token, struct str session,
                           struct str_list tools, struct error *err);
/* TOKEN_CELL or TOKEN_AGENT, by its prefix. A forged prefix makes it an unknown token. */
enum token_kind tokens_agent_kind(struct str token);

/* Agents' tokens of either kind, sorted by digest. */
struct agent_tokens {
    struct agent_token_row {
        struct str digest, agent;
        struct str session; /* empty unless it is tied */
        struct str_list tools;
    } * items;
    size_t count;
};
/* Those that are live, of the tokens with these SHA-256 digests. */
MUST_CHECK bool tokens_check_agents(struct txn *txn, struct str_list digests,
                                    struct agent_tokens *out, struct error *err);
const struct agent_token_row *tokens_find_agent(const struct agent_tokens *tokens,
                                                struct str digest);

/* Like tokens_check(), and it ends: of two callers only one gets the subject. */
MUST_CHECK bool tokens_use_up(struct txn *txn, enum token_kind kind, struct str token,
                              struct str *subject, struct error *err);
MUST_CHECK bool tokens_revoke_all(struct txn *txn, enum token_kind kind, struct str subject,
                                  size_t *count, struct error *err);
MUST_CHECK bool tokens_revoke_session(struct txn *txn, struct str agent, struct str session,
                                      size_t *count, struct error *err);
MUST_CHECK bool tokens_drop_expired(struct txn *txn, struct error *err);

/* An account's links and sessions; and those with its API tokens. */
MUST_CHECK bool tokens_end_sessions(struct txn *txn, struct str name, struct error *err);
MUST_CHECK bool tokens_end_access(struct txn *txn, struct str name, struct error *err);

/* When the person behind a browser's token proved who they are. 0 if that is not known. */
MUST_CHECK bool tokens_set_proved(struct txn *txn, struct str token, int64_t at, struct error *err);
MUST_CHECK bool tokens_get_proved(struct txn *txn, struct str token, int64_t *at,
                                  struct error *err);
