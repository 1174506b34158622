#include "warden/request/amend.h"
#include "common/text.h"
#include "warden/model/change_set.h"
#include "warden/model/mask.h"
#include "warden/policy/sensitive.h"
#include "warden/request/decision.h"
#include "warden/request/received_event.h"
#include "warden/store/amendments.h"

enum { QUOTED_BYTES = 1000, REASON_BYTES = 400 };

/* An apply is its change set, from which files are left out instead. */
bool amend_is_possible(const struct json *action)
{
    return action && !change_set_is_applied_by(action);
}

static bool check_edit(const struct json *parameters, struct edit edit, struct error *err)
{
    for (size_t i = 0; i < edit.unset.count; i++) {
        const struct str name = edit.unset.items[i];
        if (!json_find(parameters, name) || json_find(edit.set, name))
            return fail(err, ERR_INVALID, "\"%.*s\" cannot be left out: %s.",
                        STR_ARG(text_prefix(name, 100)),
                        json_find(edit.set, name) ? "it is also set"
                                                  : "the request has no such parameter");
    }
    return true;
}

static void put_member(struct buf *out, const struct json *member)
{
    json_put_key(out, member->key);
    json_put_value(out, NULL, member);
}

/* The edit applies to the parameters as they were judged and shown, not as they were sent. */
static bool write_body(struct arena *arena, const struct request *request,
                       const struct json *parameters, struct edit edit, struct request_row *row,
                       struct error *err)
{
    CLEANUP(buf_release) struct buf body = buf_with_limit(REQUEST_MAX_BYTES);
    json_open(&body, NULL, '{');
    json_put_string(&body, "request_id", row->request_id);
    json_put_optional(&body, "session_id", row->session_id);
    json_put_string(&body, "tool_name", request->tool_name);
    json_open(&body, "parameters", '{');
    JSON_EACH (member, parameters)
        if (!str_list_has(edit.unset, member->key))
            put_member(&body, json_find(edit.set, member->key) ?: member);
    JSON_EACH (member, edit.set)
        if (!json_find(parameters, member->key))
            put_member(&body, member);
    json_close(&body, '}');
    json_put_optional(&body, "justification", request->justification);
    json_put_optional(&body, "source_log_line", request->source_log_line);
    if (request->caller.runs)
        json_put_bool(&body, "caller_runs", true);
    json_put_optional(&body, "workdir", request->caller.workdir);
    json_put_optional(&body, "cwd", request->caller.cwd);
    json_close(&body, '}');
    if (body.state == BUF_OVER_LIMIT)
        return fail(err, ERR_INVALID, "With that change the request is over %zu KiB.",
                    REQUEST_MAX_BYTES / KIB);
    return arena_copy_buf(arena, &body, &row->body, err);
}

static bool refuse(struct str reason, struct error *err)
{
    return fail(err, ERR_INVALID, "The changed request was refused, so this one still waits: %.*s",
                STR_ARG(text_prefix(reason, REASON_BYTES)));
}

/* request_reevaluate() holds a row to the action that it has. */
static bool find_action(const struct service *service, struct txn *txn, bool in_cell,
                        struct request_row *row, struct error *err)
{
    const struct rules *rules = NULL;
    struct request request = {0};
    struct str sensitive = {0};
    if (!active_rules_borrow(service->active_rules, &txn->arena, &rules, err) ||
        !request_parse(&txn->arena, row->body, &request, err))
        return false;
    const struct agent *agent = rules_agent(rules, row->agent);
    if (!agent)
        return refuse(STR("The agent is no longer in the rules."), err);
    request.session_is_tied = row->session_is_tied;
    request.caller.in_cell = in_cell;
    const struct decision first = policy_decide(rules, agent, &request, txn->now, &txn->arena);
    if (first.action.json.len == 0)
        return refuse(first.reason, err);
    row->action = first.action.json;
    return arena_copy(&txn->arena, str_from(first.action.digest.hex), &row->digest, err) &&
           sensitive_find(&txn->arena, rules, row->body, &request, &first.action, &sensitive,
                          err) &&
           mask_join(&txn->arena, sensitive, &row->sensitive, err);
}

/* Whether the original's parameters would still give the action that was shown. */
static bool check_tool(const struct service *service, struct txn *txn,
                       const struct request_row *original, const struct request *request,
                       const struct json *action, bool *is_same, struct error *err)
{
    struct request_row again = *original;
    const bool is_valid = write_body(&txn->arena, request, json_get(action, "parameters"),
                                     (struct edit){0}, &again, err) &&
                          find_action(service, txn, json_get_bool(action, "in_cell"), &again, err);
    *is_same = is_valid && str_equal(again.digest, original->digest);
    return is_valid || err->kind == ERR_INVALID;
}

bool amend_prepare(const struct service *service, struct txn *txn,
                   const struct request_row *original, struct edit edit, struct request_row **out,
                   bool *has_same_tool, struct error *err)
{
    struct request request = {0};
    const struct json *action = NULL;
    struct request_row *row = *out = ARENA_NEW(&txn->arena, struct request_row, 1, err);
    if (!row || !request_parse(&txn->arena, original->body, &request, err) ||
        !json_parse(&txn->arena, original->action, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    if (!amend_is_possible(action))
        return fail(err, ERR_INVALID, "An apply cannot be changed; leave files out instead.");
    *row = (struct request_row){
        .status = STATUS_NEW,
        .agent = original->agent,
        .session_id = original->session_id,
        .session_is_tied = original->session_is_tied,
        .tool_name = original->tool_name,
        .traceparent = original->traceparent,
        .sensitive = original->sensitive, /* the agent's claims may quote the old values */
        .needs = original->needs,         /* which say who may see it while it is being checked */
        .due_at = txn->now,
    };
    const struct json *parameters = json_get(action, "parameters");
    if (!check_edit(parameters, edit, err) ||
        !check_tool(service, txn, original, &request, action, has_same_tool, err) ||
        !requests_new_id(txn, &row->id, err) ||
        !arena_printf(&txn->arena, &row->request_id, err, "changed-%s", row->id.ptr) ||
        !write_body(&txn->arena, &request, parameters, edit, row, err) ||
        !find_action(service, txn, json_get_bool(action, "in_cell"), row, err))
        return false;
    row->fingerprint = row->digest;
    return !str_equal(row->digest, original->digest) ||
           fail(err, ERR_INVALID, "That changes nothing. Approve the request as it is instead.");
}

static void add_edit(struct buf *out, const struct json *parameters, struct edit edit)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(QUOTED_BYTES + KIB / 2);
    JSON_EACH (member, edit.set) {
        CLEANUP(buf_release) struct buf value = buf_with_limit(QUOTED_BYTES);
        json_put_value(&value, NULL, json_find(parameters, member->key) ?: member);
        struct str quoted = {0};
        if (!buf_finish(&value, &quoted, &(struct error){0}))
            quoted = STR("something too long to quote");
        buf_printf(&text, " \"%s\" is now %.*s.", member->key.ptr, STR_ARG(quoted));
    }
    for (size_t i = 0; i < edit.unset.count; i++)
        buf_printf(&text, " \"%.*s\" is left out.", STR_ARG(edit.unset.items[i]));
    if (text.state == BUF_OK)
        buf_add(out, (struct str){text.ptr, text.len});
}

/* Sensitive values are given only in the new request's own result. */
bool amend_explain(struct txn *txn, const struct request_row *amended, struct edit edit,
                   struct str note, struct result *out, struct error *err)
{
    const struct json *action = NULL;
    if (!json_parse(&txn->arena, amended->action, JSON_MESSAGE_DEPTH, &action, err))
        return false;
    const struct json *parameters = json_get(action, "parameters");
    *out = (struct result){.status = STATUS_REJECTED,
                           .changed_to = amended->request_id,
                           .changed_parameters = amended->sensitive.len ? NULL : parameters};
    CLEANUP(buf_release) struct buf reason = buf_with_limit(8 * KIB);
    buf_add_text(&reason, "A person changed the parameters, so this does not go ahead as asked.");
    if (out->changed_parameters)
        add_edit(&reason, parameters, edit);
    buf_printf(&reason, " The request \"%s\" has taken its place; its result says what happened.",
               amended->request_id.ptr);
    if (note.len)
        buf_printf(&reason, " Their note: %.*s", STR_ARG(note));
    return arena_copy_buf(&txn->arena, &reason, &out->reason, err);
}

static bool write_source(struct txn *txn, const struct amendment *amendment, struct str *out,
                         struct error *err)
{
    CLEANUP(buf_release) struct buf source = buf_with_limit(KIB);
    json_open(&source, NULL, '{');
    json_put_string(&source, "changed_from", amendment->original);
    json_put_string(&source, "changed_by", amendment->account);
    json_close(&source, '}');
    return arena_copy_buf(&txn->arena, &source, out, err);
}

bool amend_submit(const struct service *service, struct txn *txn,
                  const struct request_row *original, struct request_row *amended,
                  struct str account, struct error *err)
{
    const struct amendment amendment = {original->id, amended->id, account};
    struct raw_message message = {.body = amended->body,
                                  .trace = traceparent_read(amended->traceparent)};
    CLEANUP(received_event_release) struct received_event event = {0};
    struct evaluation evaluation = {0};
    if (!amendments_add(txn, &amendment, err) ||
        !write_source(txn, &amendment, &message.source, err) ||
        !received_event_open(txn, &event, amended, &message, err) ||
        !request_reevaluate(service, txn, amended, &evaluation, err) ||
        !requests_insert(txn, (struct request_rows){amended, 1}, err) ||
        !decision_apply(service, txn, NULL, amended, evaluation.decision, err) ||
        (received_event_is_open(&event) && !received_event_close(txn, &event, STR(""), err)))
        return false;
    if (!status_is_final(amended->status) || status_went_ahead(amended->status))
        return true;
    const struct json *result = NULL;
    return json_parse(&txn->arena, amended->result, JSON_MESSAGE_DEPTH, &result, err) &&
           refuse(json_get_string(result, "reason"), err);
}
