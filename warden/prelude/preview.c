#include "warden/prelude/preview.h"
#include "common/text.h"
#include "warden/approval/describe.h"
#include "warden/intake/alert.h"
#include "warden/memory/memory.h"
#include "warden/policy/preview/plan.h"
#include "warden/prelude/side.h"

#define DESCRIPTION_BYTES (ACTION_MAX_BYTES + 2 * RESULT_MAX_BYTES)

static bool start(const struct service *service, struct txn *txn, struct request_row *row,
                  const struct preview_plan *plan, struct error *err)
{
    const struct side_job job = {
        .purpose = "preview",
        .action = &plan->decision.action,
        .tool_name = plan->request.tool_name,
        .rule = plan->decision.rule,
        .effects = &plan->decision.effects,
        .wait_ms = config_number(service->config, "preview_deadline"),
    };
    if (!side_start(service, txn, row, &job, err))
        return false;
    row->preview = row->side;
    const struct alert alert = {.kind = "rule",
                                .subject = audit_about(row, STR("")),
                                .reason = plan->decision.reason,
                                .request_id = row->request_id,
                                .request = &plan->request,
                                .decision = &plan->decision};
    return plan->decision.alerts.count == 0 || alert_raise(txn, &alert, err);
}

static bool recall(void *txn, struct memory_facts *form, struct arena *arena, struct error *err)
{
    (void)arena;
    return memory_lock(txn, (struct str_list){&form->owner.agent, 1}, err) &&
           memory_recall(txn, form, STR(""), err);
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
    const struct rules *rules = NULL;
    if (!rulebook_borrow(service->rulebook, &scratch, &rules, err))
        return false;
    struct preview_plan plan = {0};
    struct error why = {0};
    const struct preview_memory memory = {row->session_is_tied, recall, txn};
    *waits = plan_preview(&scratch, rules, &decision->action, &memory, txn->now, &plan, &why);
    if (*waits)
        return start(service, txn, row, &plan, err);

    CLEANUP(buf_release) struct buf text = buf_with_limit(16 * KIB);
    text_add_visible(&text, str_from(why.text), TEXT_ONE_LINE); /* a cut may have split a letter */
    return arena_copy_buf(&txn->arena, &text, &row->preview, err);
}

static bool parse_built(struct arena *arena, const struct buf *built, const struct json **out,
                        struct error *err)
{
    struct str text = {0};
    return buf_finish(built, &text, err) && json_parse(arena, text, JSON_MESSAGE_DEPTH, out, err);
}

bool preview_describe_missing(struct arena *arena, struct str why, const struct json **out,
                              struct error *err)
{
    CLEANUP(buf_release) struct buf json = buf_with_limit(DESCRIPTION_BYTES);
    json_open(&json, NULL, '{');
    json_put_string(&json, "missing", why);
    json_close(&json, '}');
    return parse_built(arena, &json, out, err);
}

bool preview_describe(struct arena *arena, struct str action, const struct json *report,
                      const struct json **out, struct error *err)
{
    const struct json *output = json_get(report, "output");
    if (!output)
        return preview_describe_missing(arena, json_get_string(report, "reason"), out, err);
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
        return preview_describe_missing(&txn->arena, row->preview, out, err);
    return !status_is_final(side->status) ||
           (json_parse(&txn->arena, side->result, JSON_MESSAGE_DEPTH, &result, err) &&
            preview_describe(&txn->arena, side->action, result, out, err));
}
