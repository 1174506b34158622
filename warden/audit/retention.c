#include "warden/audit/retention.h"
#include "common/clock.h"
#include "common/program.h"
#include "warden/audit/checkpoints.h"
#include "warden/audit/erase.h"
#include "warden/runtime/backoff.h"
#include "warden/store/audit_watermark.h"
#include "warden/store/roles.h"

#include <sys/param.h>

bool retention_check(const struct service *service, struct error *err)
{
    const int64_t keep_ms = config_number(service->config, "retention");
    CLEANUP(txn_end) struct txn txn = {0};
    int64_t allowed_ms = 0;
    bool is_owner = false;
    if (!keep_ms)
        return true;
    if (!txn_begin(service->store, &txn, err) || !roles_may_rewrite(&txn, &is_owner, err) ||
        (is_owner && !erasure_allow_retention(&txn, keep_ms, err)) ||
        !erasure_allowed_retention(&txn, &allowed_ms, err) || !txn_commit(&txn, err))
        return false;
    return (allowed_ms && allowed_ms <= keep_ms) ||
           fail(err, ERR_INVALID,
                "the database's owner has not allowed a retention of %s; run `warden migrate` with "
                "the settings `retention` and `postgres_owner`",
                clock_format_span(keep_ms).text);
}

static bool erase_some(const struct service *service, int64_t keep_ms, int64_t *settled, bool *more,
                       struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct eraser eraser = {.key = &service->key};
    int64_t number = 0, left_out = 0;
    if ((!*more && !audit_watermark_find(service->store, *settled, settled, err)) ||
        !txn_begin(service->store, &txn, err) || !erasure_begin(&txn, &number, err))
        return false;
    struct erasure_plan plan = {.before = txn.now - keep_ms};
    return checkpoints_list_keys(&txn.arena, service->config, eraser.key, &eraser.keys, err) &&
           erasure_find_expired(&txn, *settled, &plan, more, err) &&
           erasure_complete(&txn, &plan, &left_out, err) &&
           erase_planned(&eraser, &txn, number, &plan, err) && txn_commit(&txn, err);
}

bool retention_run(const struct service *service, struct error *err)
{
    const int64_t keep_ms = config_number(service->config, "retention");
    const int pause_ms = (int)MIN(MAX(keep_ms / 100, SECOND_MS), 60 * MINUTE_MS);
    struct backoff backoff = {.task = "retention"};
    int64_t settled = 0;
    bool more = false;
    for (bool is_due = true; keep_ms && program_pause(is_due ? 0 : pause_ms);) {
        const bool worked = erase_some(service, keep_ms, &settled, &more, err);
        backoff_after(&backoff, worked, err);
        is_due = more || (!worked && err->kind == ERR_RETRY);
    }
    return true;
}
