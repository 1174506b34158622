#include "warden/cli/agent_token.h"
#include "common/clock.h"
#include "warden/store/audit.h"
#include "warden/store/tokens.h"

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

/* Closes the payload, and commits. */
static bool record(struct txn *txn, const char *kind, const struct agent_token *token,
                   struct buf *payload, struct error *err)
{
    json_put_optional(payload, "session_id", token->session);
    json_close(payload, '}');
    const struct audit_subject subject = {.agent = token->agent, .actor = audit_shell_actor()};
    return audit_add(txn, kind, subject, payload, err) && txn_commit(txn, err);
}

bool agent_token_issue(const char *config_path, struct arena *arena, struct agent_token *token,
                       struct error *err)
{
    CLEANUP(database_close) struct database db = {0};
    struct str text = {0};
    if (!database_open(&db, config_path, DATABASE_WRITE, err) ||
        !agent_token_check_known(&db, token->agent, err) ||
        !tokens_issue(&db.txn, token->for_cell ? TOKEN_CELL : TOKEN_AGENT, token->agent,
                      token->life_ms, &text, err) ||
        !tokens_tie(&db.txn, text, token->session, err) ||
        !arena_copy(arena, text, &token->text, err))
        return false;
    CLEANUP(buf_release) struct buf payload = buf_with_limit(KIB);
    json_open(&payload, NULL, '{');
    if (token->life_ms != TOKEN_FOREVER)
        json_put_text(&payload, "expires_at", clock_format(db.txn.now + token->life_ms).text);
    return record(&db.txn, "agent.token_issued", token, &payload, err);
}

static bool record_revoked(struct txn *txn, const struct agent_token *token, size_t count,
                           struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(KIB);
    json_open(&payload, NULL, '{');
    json_put_int(&payload, "count", (int64_t)count);
    return record(txn, "agent.tokens_revoked", token, &payload, err);
}

bool agent_token_revoke(const char *config_path, const struct agent_token *token, struct error *err)
{
    CLEANUP(database_close) struct database db = {0};
    struct str owner = {0};
    return database_open(&db, config_path, DATABASE_WRITE, err) &&
           tokens_use_up(&db.txn, tokens_agent_kind(token->text), token->text, &owner, err) &&
           record_revoked(&db.txn, token, owner.len ? 1 : 0, err);
}

bool agent_token_revoke_all(struct database *db, struct str agent, size_t *count, struct error *err)
{
    size_t cells = 0;
    if (!tokens_revoke_all(&db->txn, TOKEN_AGENT, agent, count, err) ||
        !tokens_revoke_all(&db->txn, TOKEN_CELL, agent, &cells, err))
        return false;
    *count += cells;
    return record_revoked(&db->txn, &(struct agent_token){.agent = agent}, *count, err);
}
