#include "warden/request/preview.h"
#include "common/text.h"
#include "warden/policy/preview/plan.h"
#include "warden/request/agent_state.h"
#include "warden/request/preview_binding.h"
#include "warden/runtime/alert.h"

const struct trial_kind trial_preview = {"preview", "preview_deadline",
                                         .take_findings = preview_take};

static bool start(const struct service *service, struct txn *txn, struct request_row *row,
                  const struct preview_plan *plan, struct error *err)
{
    const struct trial trial = {
        .kind = &trial_preview,
        .action = &plan->decision.action,
        .tool_name = plan->request.tool_name,
        .rule = plan->decision.rule,
        .effects = &plan->decision.effects,
        .binds = plan->binds,
    };
    if (!trial_start(service, txn, row, &trial, err))
        return false;
    const struct alert alert = {.kind = "rule",
                                .subject = audit_about(row, STR("")),
                                .reason = plan->decision.reason,
                                .request_id = row->request_id,
                                .request = &plan->request,
                                .decision = &plan->decision};
    return plan->decision.alerts.count == 0 || alert_raise(txn, &alert, err);
}

static bool lookup(void *txn, struct state_facts *query, struct arena *arena, struct error *err)
{
    (void)arena;
    return rule_state_lock(txn, (struct str_list){&query->owner.agent, 1}, err) &&
           rule_state_lookup(txn, query, err);
}

static bool make_plan(const struct service *service, struct txn *txn, const struct request_row *row,
                      const struct decision *decision, struct arena *arena,
                      struct preview_plan *out, struct error *why)
{
    const struct rules *rules = NULL;
    const struct preview_state state = {row->session_is_tied, lookup, txn};
    return active_rules_borrow(service->active_rules, arena, &rules, why) &&
           plan_preview(arena, rules, &decision->action, &state, txn->now, out, why);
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

bool preview_check(const struct service *service, struct txn *txn, struct request_row *row,
                   const struct decision *decision, enum preview_check *next, struct error *err)
{
    *next = PREVIEW_RELEASE;
    struct request_row *side = NULL;
    if (!preview_binding_job(txn, row, &side, err))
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
        return binding_void_approvals(txn, row, err);
    }
    struct str for_job = {0};
    if (decision->action.runs &&
        !preview_write_check(txn, decision->action.pool, row->action, side, &for_job, err))
        return false;
    *next = for_job.len ? PREVIEW_RELEASE : PREVIEW_WAIT;
    return for_job.len || trial_repeat(service, txn, row, &trial_preview, side, err);
}
