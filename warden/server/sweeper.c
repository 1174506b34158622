#include "warden/server/sweeper.h"
#include "common/clock.h"
#include "common/program.h"
#include "warden/request/agent_state.h"
#include "warden/request/approval.h"
#include "warden/request/job_queue.h"
#include "warden/request/trial.h"
#include "warden/runtime/backoff.h"
#include "warden/store/grants.h"
#include "warden/store/mcp_calls.h"
#include "warden/store/request_stats.h"
#include "warden/store/signins.h"
#include "warden/store/tokens.h"
#include "warden/store/workspaces.h"

#include <malloc.h>

enum { BATCH_ROWS = 50, PAUSE_MS = 250, SHORT_PAUSE_MS = 25 };

static bool choose_due(const struct sweep *sweep, struct txn *txn, struct request_choice choice,
                       struct request_rows *out, struct error *err)
{
    (void)sweep;
    return requests_lock_due(txn, choice, out, err);
}

static bool time_out(const struct sweep *sweep, struct txn *txn, struct request_row *row,
                     struct error *err)
{
    return (row->status == STATUS_PENDING ? approval_expire(txn, row, err)
                                          : job_queue_time_out(sweep->service, txn, row, err)) &&
           requests_update(txn, row, err);
}

static bool do_chores(const struct service *service, int64_t *next_time, struct error *err)
{
    if (clock_monotonic_ms() < *next_time)
        return true;
    *next_time = clock_monotonic_ms() + 10 * MINUTE_MS;
    CLEANUP(txn_end) struct txn txn = {0};
    const struct rules *rules = NULL;
    return txn_begin(service->store, &txn, err) &&
           active_rules_borrow(service->active_rules, &txn.arena, &rules, err) &&
           agent_state_prune(&txn, rules, err) && tokens_drop_expired(&txn, err) &&
           signins_drop_ended(&txn, err) && mcp_calls_drop_forgotten(&txn, err) &&
           request_stats_sum_up(&txn, err) && grants_drop_expired(&txn, err) &&
           workspaces_drop_expired(&txn, err) && txn_commit(&txn, err);
}

/* Else each thread's heap keeps the most that it ever held, and those peaks add up. */
static void return_memory(int64_t *next_time)
{
    if (clock_monotonic_ms() < *next_time)
        return;
    *next_time = clock_monotonic_ms() + SECOND_MS;
    malloc_trim(0);
}

bool sweeper_run(const struct service *service, struct error *err)
{
    int64_t chores_time = 0, trim_time = 0;
    struct backoff backoff = {.task = "expiry"};
    struct trial_state trial = {0};
    CLEANUP(sweep_release) struct sweep checked = trial_sweep(service, &trial);
    CLEANUP(sweep_release)
    struct sweep due = {service, .batch_rows = BATCH_ROWS, .choose = choose_due, .step = time_out};
    for (int pause_ms = PAUSE_MS; program_pause(pause_ms);) {
        return_memory(&trim_time);
        bool more_due = false, more_checked = false;
        bool worked = sweep_once(&due, &more_due, err);
        worked &= sweep_once(&checked, &more_checked, err);
        if (worked && do_chores(service, &chores_time, err))
            backoff_over(&backoff);
        else
            backoff_wait(&backoff, err);
        pause_ms = more_due || more_checked ? 0 : trial.any_waits ? SHORT_PAUSE_MS : PAUSE_MS;
    }
    return true;
}
