#include "warden/server/housekeeping.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/request/agent_state.h"
#include "warden/store/form_replies.h"
#include "warden/store/grants.h"
#include "warden/store/job_output.h"
#include "warden/store/kept_output.h"
#include "warden/store/mcp_calls.h"
#include "warden/store/request_stats.h"
#include "warden/store/session_tasks.h"
#include "warden/store/signins.h"
#include "warden/store/tokens.h"
#include "warden/store/workspaces.h"

#include <malloc.h>

static bool drop_old_rows(const struct service *service, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct rules *rules = NULL;
    return txn_begin(service->store, &txn, err) &&
           active_rules_borrow(service->active_rules, &txn.arena, &rules, err) &&
           agent_state_prune(&txn, rules, err) && tokens_drop_expired(&txn, err) &&
           session_tasks_drop_expired(&txn, err) && signins_drop_ended(&txn, err) &&
           form_replies_drop_ended(&txn, err) && mcp_calls_drop_forgotten(&txn, err) &&
           request_stats_sum_up(&txn, err) && grants_drop_expired(&txn, err) &&
           job_output_drop_ended(&txn, err) && kept_output_drop_expired(&txn, err) &&
           workspaces_drop_expired(&txn, err) && txn_commit(&txn, err);
}

bool housekeeping_run(const struct service *service, struct error *err)
{
    /* Else each batch would give its memory back to the kernel, and the next fault it in again. */
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);  // NOLINT(concurrency-mt-unsafe): glibc locks for it
    mallopt(M_TRIM_THRESHOLD, 32 * MIB); // NOLINT(concurrency-mt-unsafe)
    for (int64_t due = 0; program_pause(due ? 4 * SECOND_MS : 0);) {
        malloc_trim(0); /* else each thread's heap keeps its peak, and those add up */
        if (clock_monotonic_ms() < due)
            continue;
        due = clock_monotonic_ms() + 10 * MINUTE_MS;
        if (!drop_old_rows(service, err))
            log_warning("housekeeping: %s", err->text);
    }
    return true;
}
