/* agent_token - issue and revoke agents' tokens, for the commands under `warden agent`. */
#pragma once
#include "warden/cli/database.h"

/* Fails if the settings name a rule file that lacks the agent. */
MUST_CHECK bool agent_token_check_known(struct database *db, struct str name, struct error *err);

struct agent_token {
    struct str agent;
    struct str session; /* empty: it is tied to none */
    bool for_cell;      /* rules see its requests as `in_cell` */
    int64_t life_ms;    /* or TOKEN_FOREVER */
    struct str text;    /* set when it is issued */
};

/* Each connects to Postgres for the moment that it takes, and adds an audit event. */
MUST_CHECK bool agent_token_issue(const char *config_path, struct arena *arena,
                                  struct agent_token *token, struct error *err);
MUST_CHECK bool agent_token_revoke(const char *config_path, const struct agent_token *token,
                                   struct error *err);
/* Adds its event too, and commits. */
MUST_CHECK bool agent_token_revoke_all(struct database *db, struct str agent, size_t *count,
                                       struct error *err);
