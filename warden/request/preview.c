#include "warden/request/preview.h"
#include "common/job.h"
#include "common/text.h"
#include "warden/policy/preview/plan.h"
#include "warden/present/describe.h"
#include "warden/request/agent_state.h"
#include "warden/request/alert.h"
#include "warden/request/side_job.h"
#include "warden/store/approvals.h"

#define DESCRIPTION_BYTES (ACTION_MAX_BYTES + 2 * RESULT_MAX_BYTES)
#define JOB_HEAD_BYTES KIB /* more than a job has beside its action and its preview */

static bool start(const struct service *service, struct txn *txn, struct request_row *row,
                  const struct preview_plan *plan, struct error *err)
{
    const struct side_job job = {
        .purpose = "preview",
        .action = &plan->decision.action,
        .tool_name = plan->request.tool_name,
        .rule = plan->decision.rule,
        .effects = &plan->decision.effects,
        .binds = plan->binds,
        .wait_ms = config_number(service->config, "preview_deadline"),
    };
    if (!side_job_start(service, txn, row, &job, err))
        return false;
    const struct alert alert = {.kind = "rule",
                                .subject = audit_about(row, STR("")),
                                .reason = plan->decision.reason,
                                .request_id = row->request_id,
                                .request = &plan->request,
                                .decision = &plan->decision};
    return plan->decision.alerts.count == 0 || alert_raise(txn, &alert, err);
}

static bool recall(void *txn, struct state_query_facts *query, struct arena *arena,
                   struct error *err)
{
    (void)arena;
    return rule_state_lock(txn, (struct str_list){&query->owner.agent, 1}, err) &&
           rule_state_recall(txn, query, STR(""), err);
}

static bool make_plan(const struct service *service, struct txn *txn, const struct request_row *row,
                      const struct decision *decision, struct arena *arena,
                      struct preview_plan *out, struct error *why)
{
    const struct rules *rules = NULL;
    const struct preview_memory memory = {row->session_is_tied, recall, txn};
    return active_rules_borrow(service->active_rules, arena, &rules, why) &&
           plan_preview(arena, rules, &decision->action, &memory, txn->now, out, why);
}

bool preview_begin(const struct service *service, struct txn *txn, struct request_row *row,
                   const struct decision *decision, bool *waits, struct error *err)
{
    *waits = false;
    if (!decision->has_preview || row->preview.len)
        return true;
    if (decision->effects.is_at_job_cap) {
        row->preview = STR("the agent had as many jobs queued or running as it may");
        return true;
    }
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(2 * REQUEST_ARENA_BYTES);
    struct preview_plan plan = {0};
    struct error why = {0};
    *waits = make_plan(service, txn, row, decision, &scratch, &plan, &why);
    if (*waits)
        return start(service, txn, row, &plan, err);

    CLEANUP(buf_release) struct buf text = buf_with_limit(16 * KIB);
    text_add_visible(&text, str_from(why.text), TEXT_ONE_LINE); /* a cut may have split a letter */
    return arena_copy_buf(&txn->arena, &text, &row->preview, err);
}

/* *out is NULL if the row's preview binds nothing. */
static bool get_binding_job(struct txn *txn, const struct request_row *row,
                            struct request_row **out, struct error *err)
{
    *out = NULL;
    return !row->preview_digest.len ||
           (requests_get(txn, row->preview, ROW_READ, out, err) &&
            (*out || fail(err, ERR_INTERNAL, "the job of an approved preview is missing")));
}

bool preview_findings(struct txn *txn, const struct request_row *row, struct str *out,
                      struct error *err)
{
    struct request_row *side = NULL;
    if (!get_binding_job(txn, row, &side, err))
        return false;
    *out = side ? side->findings : STR("");
    return true;
}

static bool void_approvals(struct txn *txn, struct request_row *row, struct error *err)
{
    row->decided_by = row->preview_readers = (struct str_list){0};
    row->preview_changed = true;
    return approvals_void(txn, row->prompt, err) &&
           audit_add(txn, "approval.preview_changed", audit_about(row, STR("")), NULL, err);
}

bool preview_take(struct txn *txn, struct request_row *row, const struct request_row *side,
                  struct error *err)
{
    struct str before = {0};
    if (!preview_findings(txn, row, &before, err))
        return false;
    if (before.len && str_equal(before, side->findings))
        return true;
    row->preview = status_is_final(side->status) ? side->id : STR(PREVIEW_LATE);
    row->preview_digest = STR("");
    const struct digest salted = DIGEST_OF_LINES(side->claim_nonce, side->findings);
    return (!side->findings.len ||
            arena_copy(&txn->arena, str_from(salted.hex), &row->preview_digest, err)) &&
           (!row->decided_by.count || void_approvals(txn, row, err));
}

bool preview_take_over(struct txn *txn, struct request_row *row, const struct request_row *older,
                       struct error *err)
{
    struct str ours = {0}, theirs = {0};
    if (!preview_findings(txn, row, &ours, err) || !preview_findings(txn, older, &theirs, err))
        return false;
    if (ours.len && !str_equal(ours, theirs))
        return void_approvals(txn, row, err);
    row->preview_changed = older->preview_changed;
    row->preview_readers = older->preview_readers;
    if (theirs.len || !str_equal(row->preview, row->side) || !row->side.len) {
        row->preview = older->preview;
        row->preview_digest = older->preview_digest;
    }
    return true;
}

/* Leaves *out empty if the executor cannot make the dry run, or a message cannot hold both. */
static bool write_for_job(struct txn *txn, struct str pool, struct str action,
                          const struct request_row *side, struct str *out, struct error *err)
{
    *out = STR("");
    const struct json *dry_run = NULL;
    if (!side || !str_equal(pool, side->pool))
        return true;
    if (!json_parse(&txn->arena, side->action, JSON_MESSAGE_DEPTH, &dry_run, err))
        return false;
    CLEANUP(buf_release) struct buf json = buf_with_limit(2 * JOB_MESSAGE_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "findings", side->findings);
    json_open(&json, "action", '{');
    JSON_EACH (member, dry_run)
        if (!str_is(member->key, "parameters")) /* `run` has all that is needed of them */
            json_put_value(&json, member->key.ptr, member);
    json_close(&json, '}');
    json_close(&json, '}');
    return JOB_HEAD_BYTES + action.len + json.len > JOB_MESSAGE_BYTES ||
           arena_copy_buf(&txn->arena, &json, out, err);
}

bool preview_for_job(struct txn *txn, const struct request_row *row, struct str *out,
                     struct error *err)
{
    struct request_row *side = NULL;
    return (!row->decided_by.count || get_binding_job(txn, row, &side, err)) &&
           write_for_job(txn, row->pool, row->action, side, out, err);
}

/* It counted against the agent's limits the first time. */
static bool repeat(const struct service *service, struct txn *txn, struct request_row *row,
                   const struct request_row *side, struct error *err)
{
    const struct action action = {.json = side->action,
                                  .digest = digest_of(side->action),
                                  .runs = true,
                                  .idempotent = side->idempotent,
                                  .follows_session = side->follows_session,
                                  .pool = side->pool};
    const struct side_job job = {.purpose = "preview",
                                 .action = &action,
                                 .tool_name = side->tool_name,
                                 .rule = side->rule,
                                 .binds = true,
                                 .wait_ms = config_number(service->config, "preview_deadline")};
    return side_job_start(service, txn, row, &job, err);
}

bool preview_check(const struct service *service, struct txn *txn, struct request_row *row,
                   const struct decision *decision, enum preview_check *next, struct error *err)
{
    *next = PREVIEW_RELEASE;
    struct request_row *side = NULL;
    if (!get_binding_job(txn, row, &side, err))
        return false;
    if (!side)
        return true;

    CLEANUP(arena_release) struct arena scratch = arena_with_limit(2 * REQUEST_ARENA_BYTES);
    struct preview_plan plan = {0};
    struct error why = {0};
    if (!make_plan(service, txn, row, decision, &scratch, &plan, &why) || !plan.binds ||
        !str_is(side->digest, plan.decision.action.digest.hex)) {
        *next = PREVIEW_ASK_AGAIN;
        row->preview = row->preview_digest = STR("");
        return void_approvals(txn, row, err);
    }
    struct str for_job = {0};
    if (decision->action.runs &&
        !write_for_job(txn, decision->action.pool, row->action, side, &for_job, err))
        return false;
    *next = for_job.len ? PREVIEW_RELEASE : PREVIEW_WAIT;
    return for_job.len || repeat(service, txn, row, side, err);
}

bool preview_renew(const struct service *service, struct txn *txn, struct request_row *row,
                   struct error *err)
{
    struct request_row *side = NULL;
    if (!get_binding_job(txn, row, &side, err))
        return false;
    if (!side)
        return fail(err, ERR_INVALID, "the executor calls a job stale that had no preview");
    return void_approvals(txn, row, err) && repeat(service, txn, row, side, err);
}

static bool parse_built(struct arena *arena, const struct buf *built, const struct json **out,
                        struct error *err)
{
    struct str text = {0};
    return buf_finish(built, &text, err) && json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err);
}

bool preview_describe_missing(struct arena *arena, struct str why, bool changed,
                              const struct json **out, struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(DESCRIPTION_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "missing", why);
    if (changed)
        json_put_bool(&json, "changed", true);
    json_close(&json, '}');
    return parse_built(arena, &json, out, err);
}

bool preview_describe(struct arena *arena, struct str action, const struct json *report,
                      struct str digest, bool changed, const struct json **out, struct error *err)
{
    const struct json *output = json_get(report, "output");
    if (!output)
        return preview_describe_missing(arena, json_get_string(report, "reason"), changed, out,
                                        err);
    const struct json *parsed = NULL;
    if (!json_parse(arena, action, JSON_MESSAGE_DEPTH, &parsed, err))
        return false;
    struct str summary = json_get_string(json_get(parsed, "run"), "path");
    if (!summary.len && !describe_briefly(arena, parsed, &summary, err))
        return false;

    CLEANUP(buf_release) struct buf json = buf_with_limit(DESCRIPTION_BYTES);
    json_open(&json, NULL, '{');
    json_put_raw(&json, "action", action);
    json_put_string(&json, "summary", summary);
    json_put_string(&json, "reason", json_get_string(report, "reason"));
    json_put_value(&json, "output", output);
    json_put_optional(&json, "digest", digest);
    if (changed)
        json_put_bool(&json, "changed", true);
    json_close(&json, '}');
    return parse_built(arena, &json, out, err);
}

bool preview_load(struct txn *txn, const struct request_row *row, const struct json **out,
                  struct error *err)
{
    *out = NULL;
    struct request_row *side = NULL;
    const struct json *result = NULL;
    if (!row->preview.len || row->status == STATUS_CHECKING)
        return true;
    if (!requests_get(txn, row->preview, ROW_READ, &side, err))
        return false;
    if (!side)
        return preview_describe_missing(&txn->arena, row->preview, row->preview_changed, out, err);
    return !status_is_final(side->status) ||
           (json_parse(&txn->arena, side->result, JSON_MESSAGE_DEPTH, &result, err) &&
            preview_describe(&txn->arena, side->action, result, row->preview_digest,
                             row->preview_changed, out, err));
}
