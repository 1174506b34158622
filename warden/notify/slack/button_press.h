/* button_press - what a payload from Slack says of a press of one of our buttons.
 *
 * Trust:   the payload is hostile. What is read from it is whole, and safe in a log.
 */
#pragma once
#include "warden/notify/slack/slack.h"

struct button_press {
    bool approve;
    char member[80]; /* TEAM:USER */
    char id[32], digest[sizeof(struct digest)];
    char response_url[1025]; /* empty unless it is Slack's */
};

/* False for a payload that is about something else. */
MUST_CHECK bool button_press_read(const struct slack *slack, const struct json *payload,
                                  struct button_press *out);
