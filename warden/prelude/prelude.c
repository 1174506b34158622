#include "warden/prelude/prelude.h"
#include "common/clock.h"
#include "warden/approval/freeze.h"
#include "warden/intake/verdict.h"
#include "warden/memory/memory.h"
#include "warden/policy/code/findings.h"
#include "warden/prelude/preview.h"
#include "warden/prelude/side.h"
#include "warden/store/frozen.h"

#include <stdio.h>

enum { SWEEP_ROWS = 50 };

bool prelude_inspect(const struct service *service, struct txn *txn, struct request_row *row,
                     const struct decision *decision, struct error *err)
{
    const struct side_job job = {
        .purpose = "code check",
        .action = decision->inspection,
        .tool_name = row->tool_name,
        .wait_ms = config_number(service->config, "job_deadline") + MINUTE_MS,
    };
    return side_start(service, txn, row, &job, err);
}

static bool take_findings(struct txn *txn, struct request_row *row, const struct request_row *side,
                          struct error *err)
{
    const struct json *result = NULL;
    if (side && status_is_final(side->status) &&
        !json_parse(&txn->arena, side->result, JSON_MESSAGE_DEPTH, &result, err))
        return false;
    row->findings = findings_from_report(result);
    return true;
}

/* The rules may have changed meanwhile, so the request is decided again whatever it waited for. */
static bool go_on(const struct service *service, struct txn *txn, struct request_row *row,
                  struct error *err)
{
    struct request_row *side = NULL;
    if (!requests_get(txn, row->side, ROW_LOCK, &side, err))
        return false;
    if (side && !status_is_final(side->status) && txn->now < row->due_at)
        return true; /* another warden went on with it just now, and this is its next job */
    const bool was_preview = str_equal(row->preview, row->side);
    if (was_preview && !(side && status_is_final(side->status)))
        row->preview = STR(PREVIEW_LATE);
    if (!side_stop(txn, row, STR("Its request could wait no longer."), STR(""), err) ||
        (!was_preview && !take_findings(txn, row, side, err)))
        return false;

    struct request request = {0};
    struct decision decision = {0};
    if (!verdict_decide_again(service, txn, row, &request, &decision, err))
        return false;
    const bool is_recorded =
        was_preview && decision.verdict == VERDICT_ASK && str_equal(decision.rule, row->rule);
    return (is_recorded || verdict_record(txn, row, &request, &decision, err)) &&
           verdict_follow(service, txn, row, &decision, err) && requests_update(txn, row, err) &&
           (!decision.effects.trips_breaker || freeze_by_breaker(txn, &decision.effects, err));
}

/* The lock of an agent's memory comes before those of rows, but only the row tells the agent. So it
 * is merely tried. If it is taken, the name is left here, and the next transaction waits for it. */
struct awaited_agent {
    char name[65];
};

static bool try_memory(struct txn *txn, const struct rules *rules, const struct request_row *row,
                       struct awaited_agent *awaited, struct error *err)
{
    bool is_ours = true;
    if (rules_use_memory(rules) && !memory_try_lock(txn, row->agent, &is_ours, err))
        return false;
    snprintf(awaited->name, sizeof awaited->name, "%.*s", STR_ARG(is_ours ? STR("") : row->agent));
    return true;
}

/* A transaction for each, so that none holds one side job while it waits for another. */
static bool sweep_one(const struct service *service, struct awaited_agent *awaited,
                      enum prelude_progress *progress, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_row *row = NULL;
    bool any = false;
    if (!txn_begin(service->store, &txn, err) || !requests_any_checking(&txn, &any, err))
        return false;
    /* For its lock: a freeze comes wholly before this, and has ended the request, or after. */
    struct str_list frozen = {0};
    const struct str agent = str_from(awaited->name);
    if (any && !(frozen_list(&txn, &frozen, err) &&
                 (!agent.len || memory_lock(&txn, (struct str_list){&agent, 1}, err)) &&
                 requests_lock_checked(&txn, &row, err)))
        return false;
    *progress = row ? PRELUDE_MORE : any ? PRELUDE_WAITING : PRELUDE_IDLE;
    const struct rules *rules = NULL;
    if (row && !(rulebook_borrow(service->rulebook, &txn.arena, &rules, err) &&
                 try_memory(&txn, rules, row, awaited, err) &&
                 (awaited->name[0] || go_on(service, &txn, row, err))))
        return false;
    return txn_commit(&txn, err);
}

bool prelude_sweep(const struct service *service, enum prelude_progress *progress,
                   struct error *err)
{
    struct awaited_agent awaited = {0};
    *progress = PRELUDE_MORE;
    for (int i = 0; i < SWEEP_ROWS && *progress == PRELUDE_MORE; i++)
        if (!sweep_one(service, &awaited, progress, err))
            return false;
    return true;
}
