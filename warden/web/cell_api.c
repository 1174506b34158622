/* The routes of whoever starts an agent's cell: its terms, its token, and the request that applies
 * its changes. They take a start token, which never enters the cell. See docs/api.md. */
#include "common/clock.h"
#include "warden/intake/intake.h"
#include "warden/policy/cell_spec.h"
#include "warden/request/agent_token.h"
#include "warden/store/frozen_agents.h"
#include "warden/web/auth.h"
#include "warden/web/handlers.h"

/* A cell's token outlasts its time by what starting it may take. */
#define START_MS (5 * MINUTE_MS)

static const struct agent *agent_of(const struct exchange *x)
{
    return rules_agent(x->rules, x->bearer.name);
}

bool starter_guard(struct exchange *x, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct bearer *bearer = &x->bearer;
    struct str_list frozen = {0};
    if (!txn_begin(x->service->store, &txn, err) ||
        !tokens_check(&txn, TOKEN_START, auth_bearer_token(x), &bearer->name, err) ||
        !frozen_list(&txn, &frozen, err) || !txn_commit(&txn, err) ||
        !arena_copy(&x->arena, bearer->name, &bearer->name, err) ||
        !active_rules_borrow(x->service->active_rules, &x->arena, &x->rules, err))
        return false;
    if (!bearer->name.len)
        return auth_ask_for_token(x,
                                  "This needs a start token that is neither revoked nor expired. "
                                  "`warden agent token NAME --start` makes one.",
                                  err);
    if (!agent_of(x))
        return exchange_json_error(x, MHD_HTTP_FORBIDDEN,
                                   "The rules do not have this token's agent.");
    if (str_list_has(frozen, bearer->name) && !exchange_verb_is(x, "end"))
        return exchange_json_error(x, MHD_HTTP_FORBIDDEN, REASON_FROZEN);
    return true;
}

bool cell_api_guard(struct exchange *x, struct error *err)
{
    if (!starter_guard(x, err))
        return false;
    if (x->reply.status)
        return true;
    /* So that it leads into none of the agent's other sessions. */
    x->bearer.session = x->path_arg;
    return (request_is_session(x->path_arg) && str_starts(x->path_arg, STR(CELL_SESSION_PREFIX))) ||
           fail(err, ERR_INVALID,
                "a cell's session is \"" CELL_SESSION_PREFIX "\" and more of A-Z a-z 0-9 _ -");
}

bool cell_api_terms(struct exchange *x, struct error *err)
{
    return cell_spec_put_terms(&x->arena, exchange_reply(x, MHD_HTTP_OK, MEDIA_JSON), x->rules,
                               agent_of(x), x->bearer.session, err);
}

static bool read_body(struct exchange *x, const struct json **out, struct error *err)
{
    return json_parse(&x->arena, x->body, JSON_MESSAGE_DEPTH, out, err) ||
           fail_context(err, "the body is not JSON");
}

static struct agent_token token_of(const struct bearer *bearer)
{
    return (struct agent_token){TOKEN_CELL, .agent = bearer->name, .session = bearer->session};
}

bool cell_api_start(struct exchange *x, struct error *err)
{
    const struct sandbox_spec *cell = agent_of(x)->cell;
    const int64_t most = cell ? sandbox_spec_limit(cell, "time") : 365 * DAY_MS;
    struct agent_token token = token_of(&x->bearer);
    const struct json *body = NULL;
    if (!read_body(x, &body, err) ||
        !session_terms_from_json(&x->arena, agent_of(x), body, &token.terms, err))
        return false;
    if (!json_get_int(body, "time_ms", &token.life_ms) || token.life_ms < 1 || token.life_ms > most)
        return fail(err, ERR_INVALID, "\"time_ms\" is how long the cell may run: %s at most",
                    clock_format_span(most).text);
    token.life_ms += START_MS;
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(x->service->store, &txn, err) ||
        !agent_token_issue(&txn, &token, STR(""), err) || !txn_commit(&txn, err))
        return false;
    doc_string(exchange_reply_json(x, MHD_HTTP_OK), "token", token.text);
    return true;
}

bool cell_api_end(struct exchange *x, struct error *err)
{
    struct agent_token token = token_of(&x->bearer);
    const struct json *body = NULL;
    if (!read_body(x, &body, err))
        return false;
    token.text = json_get_string(body, "token");
    CLEANUP(txn_end) struct txn txn = {0};
    if (!txn_begin(x->service->store, &txn, err) ||
        !agent_token_revoke(&txn, &token, STR(""), err) || !txn_commit(&txn, err))
        return false;
    exchange_reply_json(x, MHD_HTTP_OK);
    return true;
}

static bool answer(struct exchange *x, struct str request_id, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct request_name name = {x->bearer.name, request_id};
    struct request_rows rows = {0};
    struct request_row *row = NULL;
    if (request_is_id(request_id) &&
        (!txn_begin_snapshot(x->service->store, &txn, err) ||
         !requests_get_answers(&txn, &name, 1, &rows, err) ||
         (rows.count && !requests_get(&txn, rows.items->id, ROW_READ, &row, err)) ||
         !txn_commit(&txn, err)))
        return false;
    if (!row || !intake_shows(row, x->bearer.name, x->bearer.session))
        return exchange_json_error(x, MHD_HTTP_NOT_FOUND,
                                   "The cell has no request with this request_id.");
    const struct doc out = exchange_reply_json(x, MHD_HTTP_OK);
    doc_string(out, "id", row->id);
    doc_text(out, "status", status_name(row->status));
    if (row->status == STATUS_PENDING || status_is_final(row->status))
        doc_raw(out, "result", row->result);
    if (row->omitted.len)
        doc_raw(out, "omit", row->omitted);
    return true;
}

bool cell_api_fetch(struct exchange *x, struct error *err)
{
    struct str request_id = {0};
    return exchange_query(x, "request_id", &request_id, err) && answer(x, request_id, err);
}

static bool write_member(struct exchange *x, const struct json *member, struct str *out,
                         struct error *err)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(RESULT_MAX_BYTES);
    json_put_value(&text, NULL, member);
    return arena_copy_buf(&x->arena, &text, out, err);
}

bool cell_api_submit(struct exchange *x, struct error *err)
{
    struct intake_answer taken = {0};
    const struct json *body = NULL;
    struct submission submission = {
        .agent = agent_of(x),
        .session = x->bearer.session,
        .in_cell = true,
        .derived_id = result_derive_id(str_from(digest_random().hex), 0, 0, 0, STR("")),
        .answer = &taken,
    };
    if (!read_body(x, &body, err))
        return false;
    if (!json_get(body, "request"))
        return fail(err, ERR_INVALID, "the body needs a \"request\"");
    submission.report = json_get(body, "report");
    CLEANUP(txn_end) struct txn txn = {0};
    struct judged_batch judged = {0};
    return write_member(x, json_get(body, "request"), &submission.raw.body, err) &&
           arena_printf(&x->arena, &submission.raw.source, err,
                        "{\"http\":\"%s\",\"via\":\"start token\",\"session_id\":\"%.*s\"}",
                        exchange_peer(x).address, STR_ARG(submission.session)) &&
           txn_begin(x->service->store, &txn, err) &&
           intake_judge(&txn.arena, x->rules, &submission, 1, txn.now, &judged, err) &&
           intake_record(x->service, &txn, judged, err) && txn_commit(&txn, err) &&
           answer(x, taken.request_id, err);
}
