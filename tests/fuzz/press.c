/* A press is read whole, and its reply goes to Slack or nowhere. */
#include "tests/fuzz/fuzz.h"

#include "warden/notify/slack/button_press.h"

#include <stdio.h>

FUZZ_TARGET(press)
{
    const struct slack slack = {.api_url = STR("https://slack.com/api")};
    const struct json *payload = NULL;
    struct error err = {0};
    struct button_press press;
    if (!json_parse(arena, input, JSON_MESSAGE_DEPTH, &payload, &err) ||
        !button_press_read(&slack, payload, &press))
        return;
    const struct json *action = json_first(json_get(payload, "actions"));
    char value[sizeof press.id + sizeof press.digest];
    snprintf(value, sizeof value, "%s:%s", press.id, press.digest);
    REQUIRE(str_is(json_get_string(action, "value"), value));
    REQUIRE(press.approve == str_is(json_get_string(action, "action_id"), "approve"));
    REQUIRE(str_is_name(str_from(press.member), ":", sizeof press.member - 1));

    const struct str url = str_from(press.response_url);
    if (url.len == 0)
        return;
    struct str host = str_skip(url, STR("https://").len), rest;
    str_cut(host, '/', &host, &rest);
    str_cut(host, '?', &host, &rest);
    REQUIRE(str_equal(url, json_get_string(payload, "response_url")));
    REQUIRE(str_starts(url, STR("https://")) && str_is_among(host, "slack.com hooks.slack.com"));
}
