#include "warden/cli/agent_token.h"
#include "warden/store/audit.h"

bool agent_token_check_known(struct database *db, struct str name, struct error *err)
{
    if (!config_text(db->config, "rules"))
        return true;
    if (!database_load_rules(db, err))
        return false;
    if (rules_agent(db->rules, name))
        return true;
    const struct str near = str_closest(name, rules_agent_names(db->rules));
    if (near.len)
        return fail(err, ERR_INVALID, "the rules have no agent \"%.*s\"; did you mean \"%.*s\"?",
                    STR_ARG(name), STR_ARG(near));
    return fail(err, ERR_INVALID, "the rules have no agent \"%.*s\"; see `warden agent list`",
                STR_ARG(name));
}

bool agent_token_make(const char *config_path, struct arena *arena, struct agent_token *token,
                      struct error *err)
{
    CLEANUP(database_close) struct database db = {0};
    return database_open(&db, config_path, DATABASE_WRITE, err) &&
           agent_token_check_known(&db, token->agent, err) &&
           (!db.rules ||
            session_terms_check(&token->terms, rules_agent(db.rules, token->agent), err)) &&
           agent_token_issue(&db.txn, token, audit_shell_actor(), err) &&
           arena_copy(arena, token->text, &token->text, err) && txn_commit(&db.txn, err);
}
