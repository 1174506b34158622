#include "warden/notify/slack/slack.h"
#include "common/clock.h"
#include "common/curl_util.h"
#include "common/secret.h"
#include "warden/notify/endpoint.h"
#include "warden/notify/slack/interaction.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIGNATURE_LIFE_SECONDS = 300, PROXY_LOGIN_BYTES = 88 };

static bool load_token(struct arena *arena, const struct config *config, const char *name,
                       const char *prefix, struct str *out, struct error *err)
{
    return endpoint_setting(arena, config, name, out, err) &&
           (out->len == 0 ||
            (str_starts(*out, str_from(prefix)) && str_is_name(*out, "-_.", 1024)) ||
            fail(err, ERR_INVALID, "%s has to be the token that starts with %s", name, prefix));
}

static bool is_channel(struct str target)
{
    (void)str_take_byte(&target, '#');
    return str_is_name(target, "-_.", 80) && !str_starts(target, STR("xox"));
}

static bool read_channel(struct arena *arena, const char *setting, struct str value,
                         struct notice_route *route, struct error *err)
{
    if (!secret_of_setting(arena, setting, value, &route->target, err))
        return false;
    route->name = route->target;
    return is_channel(route->target) ||
           fail(err, ERR_INVALID,
                "with slack.bot_token, %s has to be a channel's id, such as C012AB3CD", setting);
}

static bool read_hook(struct arena *arena, const char *setting, struct str value,
                      struct notice_route *route, struct error *err)
{
    return endpoint_read_route(arena, setting, value, route, err) ||
           fail_context(err, "without slack.bot_token, each channel is an incoming webhook");
}

static bool load_routes(struct arena *arena, const struct config *config, struct slack *slack,
                        struct error *err)
{
    if (slack->bot_token.len && config_text(config, "slack.webhook_url"))
        return fail(err, ERR_INVALID, "set slack.bot_token or slack.webhook_url, not both");
    if (!slack->bot_token.len && config_text(config, "slack.channel"))
        return fail(err, ERR_INVALID,
                    "slack.channel needs slack.bot_token; a webhook has its own channel");
    const char *name = slack->bot_token.len ? "slack.channel" : "slack.webhook_url";
    const char *target = NULL;
    slack->routes.read = slack->bot_token.len ? read_channel : read_hook;
    if (!config_require(config, name, &target, err) ||
        !notice_routes_load(arena, config, name, "slack.channels", &slack->routes, err))
        return false;
    const char *alerts = config_text(config, "slack.alert_channel");
    slack->alerts = slack->routes.items[0];
    return !alerts || notice_routes_read(arena, &slack->routes, "slack.alert_channel",
                                         str_from(alerts), &slack->alerts, err);
}

static bool load_urls(const struct config *config, struct slack *slack, struct error *err)
{
    slack->api_url = str_from(config_text(config, "slack.api_url"));
    if (!endpoint_site(config, &slack->page_url, err) ||
        !curl_util_check_url("slack.api_url", slack->api_url, err))
        return false;
    while (str_ends(slack->api_url, STR("/")))
        slack->api_url.len--;
    return true;
}

/* libwebsockets would pass over the proxy, and connect directly. */
static bool check_proxy(const struct slack *slack, struct error *err)
{
    const struct outbound_proxy *proxy = outbound_proxy();
    return !slack->app_token.len || !proxy || !proxy->user ||
           strlen(proxy->user) + strlen(proxy->password) <= PROXY_LOGIN_BYTES ||
           fail(err, ERR_INVALID,
                "with slack.app_token, the user and the password in proxy.url can have %d bytes "
                "together",
                PROXY_LOGIN_BYTES);
}

static bool check_nothing_set(const struct config *config, struct error *err)
{
    static const char *const names[] = {"slack.app_token", "slack.signing_secret", "slack.channel",
                                        "slack.alert_channel"};
    const char *stray = config_map(config, "slack.channels") ? "slack.channels" : NULL;
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        stray = config_text(config, names[i]) ? names[i] : stray;
    return !stray ||
           fail(err, ERR_INVALID,
                "%s needs a way to post; set slack.bot_token or slack.webhook_url", stray);
}

bool slack_load(struct arena *arena, const struct config *config, const struct slack **out,
                struct error *err)
{
    *out = NULL;
    if (!config_text(config, "slack.bot_token") && !config_text(config, "slack.webhook_url"))
        return check_nothing_set(config, err);

    struct slack *slack = ARENA_NEW(arena, struct slack, 1, err);
    if (!slack || !load_token(arena, config, "slack.bot_token", "xoxb-", &slack->bot_token, err) ||
        !load_token(arena, config, "slack.app_token", "xapp-", &slack->app_token, err) ||
        !endpoint_setting(arena, config, "slack.signing_secret", &slack->signing_secret, err) ||
        !check_proxy(slack, err) || !load_urls(config, slack, err) ||
        !load_routes(arena, config, slack, err) ||
        !interaction_pool_new(arena, &slack->clicks, err))
        return false;
    slack->per_minute = config_number(config, "slack.messages_per_minute");
    *out = slack;
    return true;
}

bool slack_takes_clicks(const struct slack *slack)
{
    return slack->signing_secret.len || slack->app_token.len;
}

bool slack_has_signed(const struct slack *slack, struct str timestamp, struct str signature,
                      struct str body, int64_t now_ms)
{
    int64_t seconds = 0;
    if (slack->signing_secret.len == 0 || timestamp.len > 12 || !str_to_int(timestamp, &seconds) ||
        llabs(now_ms / SECOND_MS - seconds) > SIGNATURE_LIFE_SECONDS)
        return false;
    char head[24];
    snprintf(head, sizeof head, "v0:%.*s:", STR_ARG(timestamp));
    const struct endpoint_mac mac = endpoint_mac(slack->signing_secret, str_from(head), body);

    CLEANUP(buf_wipe) struct buf text = buf_with_limit(KIB);
    buf_add_text(&text, "v0=");
    digest_add_hex(&text, (struct str){mac.bytes, sizeof mac.bytes});
    struct str expected = {0};
    struct error err = {0};
    return buf_finish(&text, &expected, &err) && digest_same_secret(expected, signature);
}
