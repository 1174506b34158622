#include "warden/request/agent_token.h"
#include "common/clock.h"
#include "warden/store/audit.h"
#include "warden/store/session_tasks.h"

/* Closes the payload. */
static bool record(struct txn *txn, const char *kind, const struct agent_token *token,
                   struct str actor, struct buf *payload, struct error *err)
{
    json_put_optional(payload, "session_id", token->session);
    json_close(payload, '}');
    const struct audit_subject subject = {.agent = token->agent, .actor = actor};
    return audit_add(txn, kind, subject, payload, err);
}

static bool add_task(struct txn *txn, const struct agent_token *token, struct str actor,
                     bool is_first, bool *added, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(AUDIT_PAYLOAD_BYTES);
    json_open(&payload, NULL, '{');
    json_put_string(&payload, "task", token->terms.task);
    json_put_bool(&payload, "adds", !is_first);
    json_close(&payload, '}');
    const struct audit_subject subject = {
        .agent = token->agent, .actor = actor, .session = token->session};
    return (!is_first || session_tasks_end(txn, token->agent, token->session, err)) &&
           session_tasks_add(txn, token->agent, token->session, token->terms.task, added, err) &&
           (!*added || audit_add(txn, "session.task", subject, &payload, err));
}

bool agent_token_add_task(struct txn *txn, const struct agent_token *token, struct str actor,
                          bool *added, struct error *err)
{
    return add_task(txn, token, actor, false, added, err);
}

bool agent_token_issue(struct txn *txn, struct agent_token *token, struct str actor,
                       struct error *err)
{
    if (!tokens_issue(txn, token->kind, token->agent, token->life_ms, &token->text, err) ||
        !tokens_tie(txn, token->text, token->session, token->terms.tools, err))
        return false;
    CLEANUP(buf_release) struct buf payload = buf_with_limit(MIB);
    json_open(&payload, NULL, '{');
    if (token->terms.tools.count)
        json_put_strings(&payload, "tools", token->terms.tools);
    if (token->life_ms != TOKEN_FOREVER)
        json_put_text(&payload, "expires_at", clock_format(txn->now + token->life_ms).text);
    if (token->kind != TOKEN_AGENT)
        json_put_text(&payload, "for", token->kind == TOKEN_CELL ? "cell" : "start");
    return record(txn, "agent.token_issued", token, actor, &payload, err) &&
           (!token->terms.task.len || add_task(txn, token, actor, true, &(bool){false}, err));
}

static bool record_revoked(struct txn *txn, const struct agent_token *token, struct str actor,
                           size_t count, struct error *err)
{
    CLEANUP(buf_release) struct buf payload = buf_with_limit(KIB);
    json_open(&payload, NULL, '{');
    json_put_int(&payload, "count", (int64_t)count);
    return record(txn, "agent.tokens_revoked", token, actor, &payload, err);
}

bool agent_token_revoke(struct txn *txn, const struct agent_token *token, struct str actor,
                        struct error *err)
{
    struct str owner = {0};
    return tokens_use_up(txn, token->kind, token->text, &owner, err) &&
           (!owner.len || str_equal(owner, token->agent) ||
            fail(err, ERR_INVALID, "that is another agent's token")) &&
           record_revoked(txn, token, actor, owner.len ? 1 : 0, err);
}

bool agent_token_end_session(struct txn *txn, const struct agent_token *token, struct str actor,
                             struct error *err)
{
    size_t count = 0;
    return tokens_revoke_session(txn, token->agent, token->session, &count, err) &&
           session_tasks_end(txn, token->agent, token->session, err) &&
           record_revoked(txn, token, actor, count, err);
}

bool agent_token_revoke_all(struct txn *txn, struct str agent, struct str actor, size_t *count,
                            struct error *err)
{
    static const enum token_kind kinds[] = {TOKEN_AGENT, TOKEN_CELL, TOKEN_START};
    *count = 0;
    for (size_t i = 0, some = 0; i < ARRAY_LEN(kinds); i++, *count += some)
        if (!tokens_revoke_all(txn, kinds[i], agent, &some, err))
            return false;
    return session_tasks_end(txn, agent, STR(""), err) &&
           record_revoked(txn, &(struct agent_token){.agent = agent}, actor, *count, err);
}
