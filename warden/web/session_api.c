/* The routes of whoever starts an agent's session: its task, its tools and its token. They take a
 * start token, which the agent never has. See docs/tasks.md. */
#include "common/clock.h"
#include "warden/policy/cell_spec.h"
#include "warden/request/agent_token.h"
#include "warden/web/handlers.h"

static bool read_body(struct exchange *x, const char *keys, const struct json **out,
                      struct error *err)
{
    if (!json_parse(&x->arena, x->body, JSON_REQUEST_DEPTH, out, err))
        return fail_context(err, "the body is not JSON");
    JSON_EACH (member, *out) /* a misspelt "tools" would narrow nothing */
        if (!str_is_among(member->key, keys))
            return fail(err, ERR_INVALID, "the body is an object with no members but: %s", keys);
    return json_is(*out, JSON_OBJECT) || fail(err, ERR_INVALID, "the body must be an object");
}

bool session_api_start(struct exchange *x, struct error *err)
{
    struct agent_token token = {TOKEN_AGENT, x->bearer.name, .life_ms = SESSION_LIFE_MS};
    const struct json *body = NULL;
    if (!read_body(x, "task tools time_ms", &body, err) ||
        !session_terms_from_json(&x->arena, rules_agent(x->rules, token.agent), body, &token.terms,
                                 err))
        return false;
    if (json_get(body, "time_ms") && (!json_get_int(body, "time_ms", &token.life_ms) ||
                                      token.life_ms < 1 || token.life_ms > 30 * DAY_MS))
        return fail(err, ERR_INVALID, "\"time_ms\" is how long the session lasts: 30d at most");
    CLEANUP(txn_end) struct txn txn = {0};
    if (!session_new_id(&x->arena, &token.session, err) ||
        !txn_begin(x->service->store, &txn, err) ||
        !agent_token_issue(&txn, &token, STR(""), err) || !txn_commit(&txn, err))
        return false;
    const struct doc out = exchange_reply_json(x, MHD_HTTP_OK);
    doc_string(out, "session_id", token.session);
    doc_string(out, "token", token.text);
    return true;
}

/* So that a start token leads into none of the agent's other sessions. */
static bool find_session(const struct exchange *x, struct agent_token *out, struct error *err)
{
    *out = (struct agent_token){TOKEN_AGENT, x->bearer.name, .session = x->path_arg};
    return (request_is_session(x->path_arg) &&
            (str_starts(x->path_arg, STR(SESSION_PREFIX)) ||
             str_starts(x->path_arg, STR(CELL_SESSION_PREFIX)))) ||
           fail(err, ERR_INVALID,
                "such a session's name starts with \"" SESSION_PREFIX "\" or \"" CELL_SESSION_PREFIX
                "\"");
}

bool session_api_add_task(struct exchange *x, struct error *err)
{
    struct agent_token token;
    const struct json *body = NULL;
    bool added = false;
    if (!find_session(x, &token, err) || !read_body(x, "task", &body, err) ||
        !session_terms_from_json(&x->arena, NULL, body, &token.terms, err))
        return false;
    if (!token.terms.task.len)
        return fail(err, ERR_INVALID, "the body needs a \"task\"");
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(x->service->store, &txn, err) ||
        !agent_token_add_task(&txn, &token, STR(""), &added, err) || !txn_commit(&txn, err))
        return false;
    if (!added)
        return exchange_json_error(x, MHD_HTTP_NOT_FOUND, "The agent has no such open session.");
    exchange_reply_json(x, MHD_HTTP_OK);
    return true;
}

bool session_api_end(struct exchange *x, struct error *err)
{
    struct agent_token token;
    CLEANUP(txn_end) struct txn txn = {0};
    if (!find_session(x, &token, err) || !txn_begin(x->service->store, &txn, err) ||
        !agent_token_end_session(&txn, &token, STR(""), err) || !txn_commit(&txn, err))
        return false;
    exchange_reply_json(x, MHD_HTTP_OK);
    return true;
}
