/* agent_token - an agent's tokens, for the commands that make them in the database. */
#pragma once
#include "warden/cli/database.h"
#include "warden/request/agent_token.h"

/* Fails, naming the likely slip, if the setting `rules` is there and its file lacks the agent. */
MUST_CHECK bool agent_token_check_known(struct database *db, struct str name, struct error *err);

/* Connects, commits and disconnects. The token's text lives in the arena. */
MUST_CHECK bool agent_token_make(const char *config_path, struct arena *arena,
                                 struct agent_token *token, struct error *err);
