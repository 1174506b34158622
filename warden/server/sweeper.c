#include "warden/server/sweeper.h"
#include "common/clock.h"
#include "common/program.h"
#include "warden/request/approval_prompt.h"
#include "warden/request/job_queue.h"
#include "warden/request/tally.h"
#include "warden/request/trial_sweep.h"
#include "warden/runtime/backoff.h"

enum { BATCH_ROWS = 50, PAUSE_MS = 250, SHORT_PAUSE_MS = 25, RECOUNT_PAUSE_MS = 1000 };

static bool choose_due(const struct sweep *sweep, struct txn *txn, struct request_choice choice,
                       struct request_rows *out, struct error *err)
{
    (void)sweep;
    return requests_lock_due(txn, choice, out, err);
}

static bool time_out(const struct sweep *sweep, struct txn *txn, struct request_row *row,
                     struct error *err)
{
    return row->status == STATUS_PENDING ? prompt_expire(txn, row, err)
                                         : job_queue_time_out(sweep->service, txn, row, err);
}

bool sweeper_run(const struct service *service, struct error *err)
{
    struct backoff backoff = {.task = "expiry"};
    struct trial_state trial = {0};
    CLEANUP(sweep_release) struct sweep checked = trial_sweep(service, &trial);
    CLEANUP(sweep_release)
    struct sweep due = {service, .batch_rows = BATCH_ROWS, .choose = choose_due, .step = time_out};
    CLEANUP(sweep_release) struct sweep recount = tally_sweep(service);
    int64_t recount_at = 0;
    for (int pause_ms = PAUSE_MS; program_pause(pause_ms);) {
        bool more_due = false, more_checked = false;
        bool worked = sweep_once(&due, &more_due, err);
        worked &= sweep_once(&checked, &more_checked, err);
        if (clock_monotonic_ms() >= recount_at) {
            bool more = false;
            worked &= sweep_once(&recount, &more, err);
            recount_at = more ? 0 : clock_monotonic_ms() + RECOUNT_PAUSE_MS;
        }
        backoff_after(&backoff, worked, err);
        pause_ms = more_due || more_checked ? 0 : trial.any_waits ? SHORT_PAUSE_MS : PAUSE_MS;
    }
    return true;
}
