#include "executor/serve/capabilities.h"

#include "common/capabilities.h"
#include "common/clock.h"
#include "common/program.h"
#include "executor/host/levels.h"
#include "executor/serve/executor_context.h"

#include <sys/param.h>

enum { ASK_MS = 2000, FIRST_PAUSE_MS = 500, LAST_PAUSE_MS = 30000 };

static bool announce(const struct executor_context *executor, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(buf_release) struct buf body = buf_with_limit(KIB);
    json_open(&body, NULL, '{');
    levels_put(runner_levels(executor->runner), &body, "levels");
    json_put_int(&body, "made_at", clock_now());
    json_close(&body, '}');
    struct str text;
    struct http_reply reply;
    return buf_finish(&body, &text, err) &&
           executor_context_post(executor, OFFER_PATH, SIGN_OFFER, text, ASK_MS, &arena, &reply,
                                 err) &&
           reply.status == 200;
}

/* In silence: a warden that is away, or does not know our key, shows at the first claim. */
void *capabilities_announce(void *executor)
{
    struct levels *levels = runner_levels(((const struct executor_context *)executor)->runner);
    struct error ignored;
    size_t told = 0;
    int64_t pause_ms = FIRST_PAUSE_MS;
    do {
        const size_t open = levels_open_count(levels);
        if (open != told && announce(executor, &ignored))
            told = open;
        pause_ms = MIN(2 * pause_ms, LAST_PAUSE_MS);
    } while (program_pause(pause_ms));
    return NULL;
}
