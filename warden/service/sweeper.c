#include "warden/service/sweeper.h"
#include "common/clock.h"
#include "common/program.h"
#include "warden/approval/approval.h"
#include "warden/dispatch/queue.h"
#include "warden/memory/memory.h"
#include "warden/prelude/prelude.h"
#include "warden/service/trouble.h"
#include "warden/store/grants.h"
#include "warden/store/history.h"
#include "warden/store/mcp_calls.h"
#include "warden/store/signins.h"
#include "warden/store/tokens.h"
#include "warden/store/workspaces.h"

#include <malloc.h>

enum { BATCH_ROWS = 50, PAUSE_MS = 250 };

static const int pauses_ms[] = {
    [PRELUDE_IDLE] = PAUSE_MS, [PRELUDE_WAITING] = 25, [PRELUDE_MORE] = 0};

static bool sweep_requests(const struct service *service, bool *more, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_rows due = {0};
    if (!txn_begin(service->store, &txn, err) || !requests_lock_due(&txn, BATCH_ROWS, &due, err))
        return false;
    for (struct request_row *row = due.items; row < due.items + due.count; row++) {
        const bool ended = row->status == STATUS_PENDING ? approval_expire(&txn, row, err)
                                                         : queue_time_out(service, &txn, row, err);
        if (!ended || !requests_update(&txn, row, err))
            return false;
    }
    *more = due.count == BATCH_ROWS;
    return txn_commit(&txn, err);
}

static bool do_chores(const struct service *service, int64_t *next_time, struct error *err)
{
    if (clock_steady() < *next_time)
        return true;
    *next_time = clock_steady() + 10 * MINUTE_MS;
    CLEANUP(txn_end) struct txn txn = {0};
    const struct rules *rules = NULL;
    return txn_begin(service->store, &txn, err) &&
           rulebook_borrow(service->rulebook, &txn.arena, &rules, err) &&
           memory_prune(&txn, rules, err) && tokens_drop_expired(&txn, err) &&
           signins_drop_ended(&txn, err) && mcp_calls_drop_forgotten(&txn, err) &&
           history_sum_up(&txn, err) && grants_drop_expired(&txn, err) &&
           workspaces_drop_expired(&txn, err) && txn_commit(&txn, err);
}

/* Else each thread's heap keeps the most that it ever held, and those peaks add up. */
static void return_memory(int64_t *next_time)
{
    if (clock_steady() < *next_time)
        return;
    *next_time = clock_steady() + SECOND_MS;
    malloc_trim(0);
}

bool sweeper_run(const struct service *service, struct error *err)
{
    int64_t chores_time = 0, trim_time = 0;
    struct trouble trouble = {.task = "expiry"};
    enum prelude_progress prelude = PRELUDE_IDLE;
    for (bool more = false; program_pause(more ? 0 : pauses_ms[prelude]);) {
        return_memory(&trim_time);
        if (sweep_requests(service, &more, err) && prelude_sweep(service, &prelude, err) &&
            do_chores(service, &chores_time, err)) {
            trouble_over(&trouble);
        } else {
            trouble_wait(&trouble, err);
        }
    }
    return true;
}
