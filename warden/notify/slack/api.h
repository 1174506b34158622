/* api - one call to Slack's Web API or to one of its webhooks, and what to make of the answer. */
#pragma once
#include "warden/notify/slack/slack.h"

struct slack_call {
    enum {
        CALL_LATER,      /* Slack is away or busy */
        CALL_REFUSED,    /* an operator has to mend something; `why` says what */
        CALL_BAD_BLOCKS, /* Slack does not take this message */
        CALL_GONE,       /* the message to update cannot be changed any more */
        CALL_DONE,
    } outcome;
    bool is_limited; /* of CALL_LATER: only this method, or this channel, was used too much */
    int64_t retry_after_ms;
    const struct json *answer; /* of the Web API */
    struct error why;
};

struct slack_call slack_call_api(struct arena *arena, const struct slack *slack, const char *method,
                                 struct str token, struct str json);
struct slack_call slack_call_hook(struct arena *arena, struct str url, struct str json);
