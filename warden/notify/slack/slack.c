#include "warden/notify/slack/slack.h"
#include "common/clock.h"
#include "common/curl_util.h"
#include "common/log.h"
#include "common/secret.h"
#include "common/urlencode.h"
#include "common/yaml_node.h"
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

static bool load_route(struct arena *arena, const struct slack *slack, const char *name,
                       struct str value, struct slack_route *route, struct error *err)
{
    if (!secret_of_setting(arena, name, value, &route->target, err))
        return false;
    if (slack->bot_token.len) {
        route->name = route->target;
        return is_channel(route->target) ||
               fail(err, ERR_INVALID,
                    "with slack.bot_token, %s has to be a channel's id, such as C012AB3CD", name);
    }
    if (!curl_util_check_url(name, route->target, err))
        return fail_context(err, "without slack.bot_token, each channel is an incoming webhook");
    const struct slack_route *same = &slack->default_route;
    for (size_t i = 0; i < slack->route_count && !str_equal(same->target, route->target); i++)
        same = &slack->routes[i];
    route->name = str_equal(same->target, route->target) ? same->name : (struct str){0};
    return route->name.len || arena_copy(arena, str_from(name), &route->name, err);
}

static bool load_group_routes(struct arena *arena, const struct service *service,
                              const struct rules *rules, struct slack *slack, struct error *err)
{
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(MIB);
    NODE_EACH (node, config_map(service->config, "slack.channels")) {
        struct slack_route route = {.group = node->key->text};
        struct str name = {0}, value = {0};
        if (!arena_printf(&scratch, &name, err, "slack.channels.%s", route.group.ptr) ||
            !node_text(node, &value, err) ||
            !load_route(arena, slack, name.ptr, value, &route, err) ||
            !ARENA_PUSH(arena, slack->routes, slack->route_count, err))
            return false;
        slack->routes[slack->route_count - 1] = route;
        if (!str_list_has(rules_groups(rules), route.group))
            log_warning("%s: no rule asks that group", name.ptr);
    }
    return true;
}

static bool load_routes(struct arena *arena, const struct service *service,
                        const struct rules *rules, struct slack *slack, struct error *err)
{
    const struct config *config = service->config;
    if (slack->bot_token.len && config_text(config, "slack.webhook_url"))
        return fail(err, ERR_INVALID, "set slack.bot_token or slack.webhook_url, not both");
    if (!slack->bot_token.len && config_text(config, "slack.channel"))
        return fail(err, ERR_INVALID,
                    "slack.channel needs slack.bot_token; a webhook has its own channel");
    const char *name = slack->bot_token.len ? "slack.channel" : "slack.webhook_url";
    const char *target = NULL;
    if (!config_require(config, name, &target, err) ||
        !load_route(arena, slack, name, str_from(target), &slack->default_route, err) ||
        !load_group_routes(arena, service, rules, slack, err))
        return false;
    const char *alerts = config_text(config, "slack.alert_channel");
    slack->alerts = slack->default_route;
    return !alerts ||
           load_route(arena, slack, "slack.alert_channel", str_from(alerts), &slack->alerts, err);
}

static bool load_urls(const struct config *config, struct slack *slack, struct error *err)
{
    const char *url = NULL;
    if (!config_require(config, "url", &url, err))
        return fail_context(err, "Slack's messages link to the warden's pages");
    slack->page_url = url_origin(str_from(url));
    slack->api_url = str_from(config_text(config, "slack.api_url"));
    if (!curl_util_check_url("slack.api_url", slack->api_url, err))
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

bool slack_load(struct arena *arena, const struct service *service, const struct rules *rules,
                const struct slack **out, struct error *err)
{
    *out = NULL;
    const struct config *config = service->config;
    if (!config_text(config, "slack.bot_token") && !config_text(config, "slack.webhook_url"))
        return check_nothing_set(config, err);

    struct slack *slack = ARENA_NEW(arena, struct slack, 1, err);
    if (!slack || !load_token(arena, config, "slack.bot_token", "xoxb-", &slack->bot_token, err) ||
        !load_token(arena, config, "slack.app_token", "xapp-", &slack->app_token, err) ||
        !endpoint_setting(arena, config, "slack.signing_secret", &slack->signing_secret, err) ||
        !check_proxy(slack, err) || !load_urls(config, slack, err) ||
        !load_routes(arena, service, rules, slack, err) ||
        !interaction_pool_new(arena, &slack->clicks, err))
        return false;
    slack->per_minute = config_number(config, "slack.messages_per_minute");
    *out = slack;
    return true;
}

const struct slack_route *slack_route_of(const struct slack *slack, struct str group)
{
    for (size_t i = 0; i < slack->route_count; i++)
        if (str_equal(slack->routes[i].group, group))
            return &slack->routes[i];
    return &slack->default_route;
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
