#include "executor/mcp/rate.h"

#include "common/clock.h"
#include "common/digest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct rate_log {
    struct rate_log *next;
    struct digest key;
    int64_t calls;
    int64_t count;    /* of all that were admitted */
    int64_t lapses[]; /* a ring: when each of the last `calls` stops counting */
};

static bool has_lapsed(const struct rate_log *log, int64_t now)
{
    return log->lapses[(log->count - 1) % log->calls] <= now;
}

/* Drops the logs that no longer count anything on its way. NULL if there is no memory. */
static struct rate_log *find_log(struct rates *rates, const struct digest *key, int64_t calls,
                                 int64_t now)
{
    struct rate_log **at = &rates->logs;
    for (struct rate_log *log; (log = *at);) {
        if (log->calls == calls && strcmp(log->key.hex, key->hex) == 0)
            return log;
        if (has_lapsed(log, now)) {
            *at = log->next;
            free(log);
        } else {
            at = &log->next;
        }
    }
    *at = calloc(1, sizeof **at + (size_t)calls * sizeof(int64_t));
    if (*at) {
        (*at)->key = *key;
        (*at)->calls = calls;
    }
    return *at;
}

bool rates_admit(struct rates *rates, struct str agent, struct str server, struct rate rate,
                 int64_t now, struct error *err)
{
    REQUIRE(rate.calls > 0 && rate.calls <= RATE_MOST_CALLS);
    const struct digest key = DIGEST_OF_LINES(agent, server);
    pthread_mutex_lock(&rates->lock);
    struct rate_log *log = find_log(rates, &key, rate.calls, now);
    const int64_t wait_ms = log ? log->lapses[log->count % rate.calls] - now : 0;
    if (log && wait_ms <= 0)
        log->lapses[log->count++ % rate.calls] = now + rate.per_ms;
    pthread_mutex_unlock(&rates->lock);
    if (!log)
        return fail(err, ERR_RETRY, "no memory for a rate limit");
    return wait_ms <= 0 ||
           fail(err, ERR_RETRY,
                "the MCP server \"%.*s\" takes %" PRId64 " calls in %s from an agent; try again in "
                "%" PRId64 " s",
                STR_ARG(server), rate.calls, clock_format_span(rate.per_ms).text,
                (wait_ms + SECOND_MS - 1) / SECOND_MS);
}

void rates_release(struct rates *rates)
{
    for (struct rate_log *log; (log = rates->logs);) {
        rates->logs = log->next;
        free(log);
    }
}
