#include "warden/notify/slack/api.h"
#include "warden/notify/endpoint.h"

static const char limited[] = "ratelimited rate_limited";
static const char passing[] = "internal_error fatal_error request_timeout service_unavailable "
                              "rollup_error team_added_to_org";
static const char bad_blocks[] = "invalid_blocks invalid_blocks_format invalid_payload "
                                 "msg_too_long msg_blocks_too_long";
static const char gone[] = "message_not_found cant_update_message edit_window_closed";

static const char *fix_for(struct str code)
{
    static const struct {
        const char *codes, *fix;
    } fixes[] = {
        {"not_in_channel channel_not_found",
         "check the channel's id, and invite the app with /invite in that channel"},
        {"is_archived channel_is_archived", "unarchive the channel, or name another"},
        {"invalid_auth not_authed token_revoked token_expired account_inactive "
         "not_allowed_token_type",
         "copy the token from the app's settings again, and restart the warden"},
        {"missing_scope",
         "the bot token needs chat:write and the app token connections:write; reinstall the app"},
        {"no_service no_active_hooks invalid_token no_team team_disabled",
         "make a new incoming webhook, and restart the warden with its URL"},
        {"restricted_action action_prohibited", "ask the workspace's admin to let the app post"},
    };
    for (size_t i = 0; i < ARRAY_LEN(fixes); i++)
        if (str_is_among(code, fixes[i].codes))
            return fixes[i].fix;
    return "check the slack settings and the app's installation";
}

static void classify_failure(struct slack_call *call, const struct http_reply *reply,
                             struct str code)
{
    /* Anything else may be a proxy's page, which could repeat our URL. */
    code = str_is_name(code, "_", 64) ? code : STR("no reason");
    call->retry_after_ms = reply->retry_after_ms;
    call->is_limited = reply->status == 429 || str_is_among(code, limited);
    if (call->is_limited || reply->status == 408 || reply->status >= 500 ||
        str_is_among(code, passing)) {
        call->outcome = CALL_LATER;
        error_set(&call->why, ERR_RETRY, "Slack is busy (HTTP %ld, %.*s)", reply->status,
                  STR_ARG(code));
        return;
    }
    call->outcome = str_is_among(code, bad_blocks) ? CALL_BAD_BLOCKS
                    : str_is_among(code, gone)     ? CALL_GONE
                                                   : CALL_REFUSED;
    error_set(&call->why, ERR_INVALID, "Slack refused (HTTP %ld, %.*s): %s", reply->status,
              STR_ARG(code), fix_for(code));
}

struct slack_call slack_call_api(struct arena *arena, const struct slack *slack, const char *method,
                                 struct str token, struct str json)
{
    struct slack_call call = {.outcome = CALL_LATER};
    struct str url = {0};
    struct http_reply reply = {0};
    if (!arena_printf(arena, &url, &call.why, "%.*s/%s", STR_ARG(slack->api_url), method) ||
        !endpoint_post(arena, url, (struct http_call){.json = json, .token = token.ptr}, &reply,
                       &call.why))
        return call;
    if (!json_parse(arena, reply.body, JSON_MESSAGE_DEPTH, &call.answer, &call.why))
        call.answer = NULL;
    if (reply.status == 200 && json_get_bool(call.answer, "ok"))
        call.outcome = CALL_DONE;
    else
        classify_failure(&call, &reply, json_get_string(call.answer, "error"));
    return call;
}

struct slack_call slack_call_hook(struct arena *arena, struct str url, struct str json)
{
    struct slack_call call = {.outcome = CALL_LATER};
    struct http_reply reply = {0};
    if (!endpoint_post(arena, url, (struct http_call){.json = json}, &reply, &call.why))
        return call;
    const struct json *answer = NULL;
    const bool says_no = json_parse(arena, reply.body, JSON_MESSAGE_DEPTH, &answer, &call.why) &&
                         json_get(answer, "ok") && !json_get_bool(answer, "ok");
    if (reply.status == 200 && !says_no)
        call.outcome = CALL_DONE;
    else
        classify_failure(&call, &reply,
                         says_no ? json_get_string(answer, "error") : str_trim(reply.body));
    return call;
}
