#include "warden/audit/summarizer.h"
#include "common/program.h"
#include "warden/runtime/backoff.h"
#include "warden/store/audit_summary.h"

enum { PAUSE_MS = 1000 };

bool summarizer_run(const struct service *service, struct error *err)
{
    struct backoff backoff = {.task = "audit summaries"};
    for (bool more = false; program_pause(more ? 0 : PAUSE_MS);)
        backoff_after(&backoff, audit_summary_write_next(service->store, &more, err), err);
    return true;
}
