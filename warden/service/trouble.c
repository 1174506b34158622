#include "warden/service/trouble.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"

#include <sys/param.h>

enum { FIRST_PAUSE_MS = 20, LONGEST_PAUSE_MS = 1000 };

void trouble_wait(struct trouble *trouble, const struct error *err)
{
    if (trouble->pause_ms == 0 || clock_steady() - trouble->logged_at > MINUTE_MS) {
        log_warning("%s: %s; trying again", trouble->task, err->text);
        trouble->logged_at = clock_steady();
    }
    trouble->pause_ms = MIN(MAX(2 * trouble->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    program_pause(trouble->pause_ms);
}

void trouble_over(struct trouble *trouble)
{
    if (trouble->pause_ms)
        log_info("%s: working again", trouble->task);
    trouble->pause_ms = 0;
}
