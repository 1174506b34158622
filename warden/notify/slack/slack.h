/* slack - ask people in Slack, and take their clicks. docs/slack.md describes the set-ups.
 *
 * This is the settings, checked. send.c posts, interaction.c decides, and socket.c and
 * warden/web/slack.c are the two ways in which a click arrives.
 *
 * Trust:   tokens, the signing secret and a webhook's URL go into no log, error or table.
 * Threads: the settings never change once loaded.
 */
#pragma once
#include "warden/notify/notice_routes.h"
#include "warden/runtime/service.h"

struct slack {
    struct str api_url, page_url; /* without a last slash */
    struct str bot_token, app_token, signing_secret;
    int64_t per_minute;
    struct notice_routes routes; /* to channels or, without a bot token, to incoming webhooks */
    struct notice_route alerts;
    struct interaction_pool *clicks;
};

/* *out is NULL if Slack is not set up. It lives in the arena, whose release waits for the clicks
 * that are under way. ERR_INVALID for settings that cannot work together. */
MUST_CHECK bool slack_load(struct arena *arena, const struct config *config,
                           const struct slack **out, struct error *err);

/* These run until the program stops. The second returns at once without an app token. */
MUST_CHECK bool slack_send_run(const struct service *service, struct error *err);
MUST_CHECK bool slack_socket_run(const struct service *service, struct error *err);

bool slack_takes_clicks(const struct slack *slack);
/* Whether Slack sent this body, with this timestamp, within five minutes of `now_ms`. */
bool slack_has_signed(const struct slack *slack, struct str timestamp, struct str signature,
                      struct str body, int64_t now_ms);
