#include "warden/intake/http_intake.h"
#include "common/digest.h"
#include "warden/request/agent_state.h"
#include "warden/store/tokens.h"

enum { TRIES = 3 };

bool http_intake_identify(const struct service *service, struct arena *arena, struct str token,
                          struct bearer *out, struct error *err)
{
    *out = (struct bearer){0};
    if (token.len == 0)
        return true;
    CLEANUP(txn_end) struct txn txn = {0};
    struct str name = {0}, session = {0};
    if (!txn_begin_snapshot(service->store, &txn, err) ||
        !tokens_check_agent(&txn, token, &name, &session, err) || !txn_commit(&txn, err) ||
        !arena_copy(arena, name, &out->name, err) ||
        !arena_copy(arena, session, &out->session, err) ||
        !active_rules_borrow(service->active_rules, arena, &out->rules, err))
        return false;
    out->in_cell = tokens_agent_kind(token) == TOKEN_CELL;
    out->agent = rules_agent(out->rules, name);
    return true;
}

static bool admit(const struct service *service, const struct rules *rules,
                  const struct submission *submission, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct judged_batch judged = {0};
    return txn_begin(service->store, &txn, err) &&
           intake_judge(&txn.arena, rules, submission, 1, txn.now, &judged, err) &&
           intake_record(service, &txn, judged, err) && txn_commit(&txn, err);
}

bool http_intake_submit(const struct service *service, const struct bearer *bearer,
                        const char *peer, struct str via, struct str body, struct request_id *id,
                        struct error *err)
{
    struct submission submission = {
        .agent = bearer->agent,
        .session = bearer->session,
        .in_cell = bearer->in_cell,
        .raw.body = body,
        .derived_id = result_derive_id(str_from(digest_random().hex), 0, 0, 0, STR("")),
        .answered_as = id,
    };
    CLEANUP(buf_release) struct buf source = buf_with_limit(KIB);
    json_open(&source, NULL, '{');
    json_put_text(&source, "http", peer);
    json_put_optional(&source, "via", via);
    json_put_optional(&source, "session_id", bearer->session);
    json_close(&source, '}');
    if (!buf_finish(&source, &submission.raw.source, err))
        return false;

    /* A client's retry may race its first try for the id. The loser then finds the winner's row. */
    for (int tried = 1; !admit(service, bearer->rules, &submission, err); tried++)
        if (err->kind != ERR_RETRY || tried == TRIES)
            return false;
    return true;
}

bool http_intake_cancel(const struct service *service, const struct bearer *bearer,
                        const char *peer, struct str via, struct str request_id,
                        struct request_id *id, struct error *err)
{
    CLEANUP(buf_release) struct buf body = buf_with_limit(KIB);
    struct str text = {0};
    json_open(&body, NULL, '{');
    json_put_string(&body, "request_id", request_id);
    json_put_bool(&body, "cancel", true);
    json_close(&body, '}');
    return buf_finish(&body, &text, err) &&
           http_intake_submit(service, bearer, peer, via, text, id, err);
}

/* Kafka is told nothing at these stages, so there is no stored answer. */
static bool describe_stage(struct arena *arena, const struct request_row *row, struct str *out,
                           struct error *err)
{
    const struct result result = {
        .request_id = row->request_id,
        .status = STATUS_PENDING,
        .stage = str_from(status_name(row->status)),
        .reason = row->status == STATUS_RUNNING  ? STR("Its job is running.")
                  : row->status == STATUS_QUEUED ? STR("Its job waits for an executor.")
                                                 : STR("It is being checked."),
        .rule = row->rule,
        .decided_by = row->decided_by,
    };
    CLEANUP(buf_release) struct buf text = buf_with_limit(RESULT_MAX_BYTES);
    result_put(&text, &result);
    return arena_copy_buf(arena, &text, out, err);
}

static bool set_marks(const struct service *service, const struct request_row *row,
                      struct str session, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(service->store, &txn, err) &&
           agent_state_read_result(&txn, row, session, err) && txn_commit(&txn, err);
}

bool http_intake_look(const struct service *service, struct arena *arena,
                      const struct bearer *bearer, struct str request_id,
                      struct request_status *out, struct error *err)
{
    *out = (struct request_status){0};
    if (!request_is_id(request_id))
        return true;
    CLEANUP(txn_end) struct txn txn = {0};
    const struct request_name name = {bearer->name, request_id};
    struct request_rows rows = {0};
    if (!txn_begin_snapshot(service->store, &txn, err) ||
        !requests_get_answers(&txn, &name, 1, &rows, err) || !txn_commit(&txn, err))
        return false;
    const struct request_row *row = rows.items;
    if (rows.count == 0 || !intake_shows(row, bearer->name, bearer->session))
        return true;
    if (!arena_copy(arena, row->id, &out->id, err) ||
        (agent_state_result_has_marks(row) && !set_marks(service, row, bearer->named_session, err)))
        return false;
    out->final = status_is_final(row->status);
    if (out->final || row->status == STATUS_PENDING)
        return arena_copy(arena, row->result, &out->result, err);
    return describe_stage(arena, row, &out->result, err);
}
