/* notifier - a sink that sends each group a summary of what waits for it, and of what was decided:
 * the webhook, or e-mail. docs/notifications.md describes both.
 *
 * A message is written when it is sent, from the state of that moment. A route that fails holds up
 * no other.
 *
 * Threads: the settings never change once loaded.
 */
#pragma once
#include "warden/notify/summary.h"

struct notifier {
    /* True if the far end has taken it. If not, it may have asked for a pause. */
    bool (*send)(const struct notifier *notifier, const struct fold *fold,
                 const struct summary *summary, int64_t *retry_after_ms, struct error *why);
    const void *own; /* the settings that only send() knows */
    struct notice_routes routes;
    struct str site;
    const char *ca; /* may be NULL */
    int64_t per_minute;
};

/* Fills in `site`, and `ca` from the setting of that name. */
MUST_CHECK bool notifier_load(const struct config *config, const char *ca_setting,
                              struct notifier *notifier, struct error *err);
/* Runs until the program stops. `notifier` is NULL if the sink is not set up. */
MUST_CHECK bool notifier_run(const struct service *service, const char *sink,
                             const struct notifier *notifier, struct error *err);
