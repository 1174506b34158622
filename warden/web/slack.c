/* The request URL to which Slack posts clicks. */
#include "warden/notify/slack/slack.h"
#include "common/clock.h"
#include "common/log.h"
#include "warden/intake/long_poll.h"
#include "warden/notify/slack/interaction.h"
#include "warden/web/handlers.h"

#include <stdatomic.h>

/* Strangers can cause this, so it is said once a minute at most. */
static void log_refusal(void)
{
    static _Atomic int64_t quiet_until;
    if (clock_monotonic_ms() < quiet_until)
        return;
    quiet_until = clock_monotonic_ms() + MINUTE_MS;
    log_warning("slack: refused a click with a wrong signature or time; if it was Slack's, check "
                "slack.signing_secret and this machine's clock");
}

bool slack_guard(struct exchange *x, struct error *err)
{
    (void)err;
    const struct slack *slack = x->service->slack;
    if (!slack || slack->signing_secret.len == 0) {
        exchange_json_error(x, MHD_HTTP_NOT_FOUND, "This warden has no slack.signing_secret.");
    } else if (!slack_has_signed(slack, exchange_header(x, "X-Slack-Request-Timestamp"),
                                 exchange_header(x, "X-Slack-Signature"), x->body, clock_now())) {
        log_refusal();
        exchange_json_error(x, MHD_HTTP_UNAUTHORIZED, "The signature or its time is wrong.");
    }
    return true;
}

struct click {
    struct interaction_ticket ticket;
    struct long_poll_waiter pause;
};

static bool answer_when_due(struct exchange *x, struct error *err)
{
    (void)err;
    struct click *click = x->state;
    if (interaction_is_due(x->service, click->ticket)) {
        exchange_reply(x, MHD_HTTP_OK, "text/plain");
        return true;
    }
    click->pause = (struct long_poll_waiter){
        .until = clock_monotonic_ms() + 10, .socket = -1, .waker = x->waker};
    x->next = answer_when_due;
    long_poll_wait(x->service->long_poll, &click->pause);
    return true;
}

bool slack_post_click(struct exchange *x, struct error *err)
{
    struct str text = {0};
    const struct json *payload = NULL;
    struct click *click = x->state = ARENA_NEW(&x->arena, struct click, 1, err);
    return click && exchange_form(x, "payload", &text, err) &&
           (!text.ptr || json_parse(&x->arena, text, JSON_MESSAGE_DEPTH, &payload, err)) &&
           interaction_start(x->service, payload, &click->ticket, err) && answer_when_due(x, err);
}
