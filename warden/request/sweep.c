#include "warden/request/sweep.h"
#include "common/clock.h"
#include "common/log.h"
#include "warden/request/job_queue.h"
#include "warden/request/trial.h"

#include <stdio.h>

#define RETRY_MS (5 * SECOND_MS)

void sweep_release(struct sweep *sweep)
{
    arena_release(&sweep->arena);
    sweep->failed = NULL;
    sweep->failed_count = 0;
}

static bool leave_aside(struct sweep *sweep, struct str id, struct error *err)
{
    if (sweep->failed_count == 0)
        sweep->arena = arena_with_limit(64 * MIB);
    sweep->retry_at = clock_monotonic_ms() + RETRY_MS;
    if (!arena_copy(&sweep->arena, id, &id, err) ||
        !ARENA_PUSH(&sweep->arena, sweep->failed, sweep->failed_count, err))
        return false;
    sweep->failed[sweep->failed_count - 1] = id;
    return true;
}

static bool give_up(const struct sweep *sweep, struct str id, enum status status, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_row *row = NULL;
    if (!txn_begin(sweep->service->store, &txn, err) ||
        !requests_get(&txn, id, ROW_LOCK, &row, err))
        return false;
    const struct str why = STR("The warden could not go on with this request; its log says why.");
    return !row || row->status != status ||
           (trial_stop(&txn, row, why, STR(""), err) &&
            job_queue_give_up(&txn, row, why, STR(""), err) && txn_commit(&txn, err));
}

bool sweep_once(struct sweep *sweep, bool *more, struct error *err)
{
    const struct request_choice choice = {sweep->single_rows ? 1 : sweep->batch_rows,
                                          {sweep->failed, sweep->failed_count}};
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_rows rows = {0};
    *more = false;
    if (!txn_begin(sweep->service->store, &txn, err) ||
        !sweep->choose(sweep, &txn, choice, &rows, err))
        return false;
    if (rows.count == 0) {
        sweep->single_rows = 0;
        if (clock_monotonic_ms() >= sweep->retry_at)
            sweep_release(sweep);
        return txn_commit(&txn, err);
    }
    sweep->single_rows -= sweep->single_rows > 0;

    struct row_id id;
    snprintf(id.text, sizeof id.text, "%.*s", STR_ARG(rows.items->id));
    const enum status status = rows.items->status;
    struct error why = {0};
    bool done = true;
    for (size_t i = 0; done && i < rows.count; i++)
        done = sweep->step(sweep, &txn, &rows.items[i], &why);
    done = done && txn_commit(&txn, &why);
    *more = !done || (int64_t)rows.count == choice.limit;
    if (done)
        return true;
    if (rows.count > 1) {
        sweep->single_rows = rows.count;
        return true;
    }
    txn_end(&txn);
    LOG_ABOUT(.id = str_from(id.text));
    log_warning("request %s: %s", id.text, why.text);
    return (why.kind != ERR_RETRY && give_up(sweep, str_from(id.text), status, &why)) ||
           leave_aside(sweep, str_from(id.text), err);
}
