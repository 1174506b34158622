/* agent_token - agents' names and tokens, for the commands under `warden agent`. */
#pragma once
#include "warden/cli/database.h"

MUST_CHECK bool agent_token_check_name(struct str name, struct error *err);
/* Fails if the settings name a rule file that lacks the agent. */
MUST_CHECK bool agent_token_check_known(struct database *db, struct str name, struct error *err);

struct agent_token {
    struct str agent;
    struct str session; /* empty: it is tied to none */
    int64_t life_ms;    /* or TOKEN_FOREVER */
    struct str text;    /* set when it is issued */
};

/* Each connects to Postgres for the moment that it takes, and adds an audit event. */
MUST_CHECK bool agent_token_issue(const char *config_path, struct arena *arena,
                                  struct agent_token *token, struct error *err);
MUST_CHECK bool agent_token_revoke(const char *config_path, const struct agent_token *token,
                                   struct error *err);
