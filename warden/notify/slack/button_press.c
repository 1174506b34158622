#include "warden/notify/slack/button_press.h"
#include "common/log.h"
#include "common/urlencode.h"
#include "warden/notify/slack/approval_message.h"

#include <stdio.h>

/* Whether a click's `response_url` leads to Slack, and so may be called. */
static bool leads_to_slack(const struct slack *slack, struct str url)
{
    const struct str api = url_origin(slack->api_url), origin = url_origin(url);
    const struct str https = STR("https://"), hooks = STR("https://hooks.");
    return str_is_name(url, ":/-_.~%?=&", 1024) &&
           (str_equal(origin, api) ||
            (str_starts(api, https) && str_starts(origin, hooks) &&
             str_equal(str_skip(origin, hooks.len), str_skip(api, https.len))));
}

bool button_press_read(const struct slack *slack, const struct json *payload,
                       struct button_press *out)
{
    *out = (struct button_press){0};
    const struct json *action = json_first(json_get(payload, "actions"));
    const struct str verb = json_get_string(action, "action_id");
    /* In a shared channel, `team` is the app's workspace and not the member's. */
    const struct json *user = json_get(payload, "user");
    const struct str team = json_get(user, "team_id")
                                ? json_get_string(user, "team_id")
                                : json_get_string(json_get(payload, "team"), "id");
    const struct str member = json_get_string(user, "id");
    struct str id = {0}, digest = {0};
    if (!str_is(json_get_string(payload, "type"), "block_actions") ||
        !(str_is(verb, APPROVAL_MESSAGE_APPROVE) || str_is(verb, APPROVAL_MESSAGE_DENY)) ||
        !str_cut(json_get_string(action, "value"), ':', &id, &digest) ||
        !str_is_name(id, "", sizeof out->id - 1) ||
        !str_is_name(digest, "", sizeof out->digest - 1) || !str_is_name(team, "", 32) ||
        !str_is_name(member, "", 32))
        return false;

    out->approve = str_is(verb, APPROVAL_MESSAGE_APPROVE);
    snprintf(out->member, sizeof out->member, "%.*s:%.*s", STR_ARG(team), STR_ARG(member));
    snprintf(out->id, sizeof out->id, "%.*s", STR_ARG(id));
    snprintf(out->digest, sizeof out->digest, "%.*s", STR_ARG(digest));
    const struct str url = json_get_string(payload, "response_url");
    if (leads_to_slack(slack, url))
        snprintf(out->response_url, sizeof out->response_url, "%.*s", STR_ARG(url));
    else if (url.len)
        log_warning("slack: a click's response_url is not Slack's, so it gets no reply");
    return true;
}
