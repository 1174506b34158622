#include "executor/loop/offer.h"

#include "common/clock.h"
#include "common/http.h"
#include "common/offer.h"
#include "common/program.h"
#include "executor/levels.h"
#include "executor/loop/station.h"

#include <sys/param.h>

enum { ASK_MS = 2000, FIRST_PAUSE_MS = 500, LAST_PAUSE_MS = 30000 };

static bool tell(const struct station *station, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(buf_release) struct buf offer = buf_with_limit(KIB);
    json_open(&offer, NULL, '{');
    levels_put(runner_levels(station->runner), &offer, "levels");
    json_put_int(&offer, "made_at", clock_now());
    json_close(&offer, '}');
    struct http_call call = {.base_url = station->url,
                             .ca_file = config_text(station->config, "tls.ca"),
                             .path = OFFER_PATH,
                             .executor = str_from(station->key.public_text),
                             .timeout_ms = ASK_MS};
    struct signature signature;
    struct http_reply reply;
    if (!buf_finish(&offer, &call.json, err) ||
        !sign_message(&station->key, OFFER_SIGN, call.executor, call.json, &signature, err))
        return false;
    call.signature = str_from(signature.text);
    return http_send(&arena, &call, &reply, err) && reply.status == 200;
}

/* In silence: a warden that is away, or does not know our key, shows at the first claim. */
void *offer_keep_telling(void *station)
{
    struct levels *levels = runner_levels(((const struct station *)station)->runner);
    struct error ignored;
    size_t told = 0;
    int64_t pause_ms = FIRST_PAUSE_MS;
    do {
        const size_t open = levels_open_count(levels);
        if (open != told && tell(station, &ignored))
            told = open;
        pause_ms = MIN(2 * pause_ms, LAST_PAUSE_MS);
    } while (program_pause(pause_ms));
    return NULL;
}
