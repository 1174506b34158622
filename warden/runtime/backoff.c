#include "warden/runtime/backoff.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"

#include <sys/param.h>

enum { FIRST_PAUSE_MS = 20, LONGEST_PAUSE_MS = 1000 };

void backoff_wait(struct backoff *backoff, const struct error *err)
{
    if (backoff->pause_ms == 0 || clock_monotonic_ms() - backoff->logged_at > MINUTE_MS) {
        log_warning("%s: %s; trying again", backoff->task, err->text);
        backoff->logged_at = clock_monotonic_ms();
    }
    backoff->pause_ms = MIN(MAX(2 * backoff->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    program_pause(backoff->pause_ms);
}

void backoff_over(struct backoff *backoff)
{
    if (backoff->pause_ms)
        log_info("%s: working again", backoff->task);
    backoff->pause_ms = 0;
}

void backoff_after(struct backoff *backoff, bool worked, const struct error *err)
{
    if (worked)
        backoff_over(backoff);
    else
        backoff_wait(backoff, err);
}
