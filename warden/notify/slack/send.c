/* send - post Slack's notifications, and keep the messages about prompts up to date.
 *
 * A message is written when it is sent, from the state of that moment. So a change that comes
 * before the post needs no update, and one that comes during it waits behind it.
 */
#include "common/clock.h"
#include "warden/notify/fold.h"
#include "warden/notify/slack/alert_message.h"
#include "warden/notify/slack/api.h"
#include "warden/notify/slack/approval_message.h"
#include "warden/notify/slack/blocks.h"

#include <sys/param.h>

struct send_task {
    struct fold *fold;
    const struct slack *slack;
    struct approval_message approval;
    const struct notice_post *earlier; /* the message to update; NULL for a new one */
};

/* Slack limits new messages for each channel, and updates for the whole workspace. */
static struct str quota_of(const struct send_task *task)
{
    return task->fold->route ? task->fold->route->name : STR("all updates");
}

static bool spend_quota(const struct send_task *task, const struct slack_call *call,
                        struct error *err)
{
    int64_t ms = task->fold->route
                     ? config_number(task->fold->attempt->service->config, "slack.post_interval")
                     : 0;
    if (call->is_limited)
        ms = MAX(ms, MAX(call->retry_after_ms, SECOND_MS));
    return ms == 0 || notifications_spend_quota(task->fold->txn, task->fold->notification,
                                                quota_of(task), ms, err);
}

static bool compose(const struct send_task *task, bool bare, struct doc out, struct error *err)
{
    const struct notification *notification = task->fold->notification;
    struct txn *txn = task->fold->txn;
    if (task->fold->is_digest)
        return alert_message_put_digest(out, txn, task->slack, notification, &task->fold->lane,
                                        bare, err);
    if (str_is(notification->kind, NOTIFICATION_ALERT))
        return alert_message_put_alert(out, txn, task->slack, notification->payload, bare, err);
    approval_message_put(out, task->slack, &task->approval, txn->now, bare);
    return true;
}

static bool call_slack(const struct send_task *task, bool bare, struct slack_call *call,
                       struct error *err)
{
    const struct slack *slack = task->slack;
    struct arena *arena = &task->fold->txn->arena;
    CLEANUP(doc_release) struct doc message = doc_new_object(BLOCKS_BYTES);
    if (!compose(task, bare, message, err))
        return false;
    if (task->earlier) {
        doc_string(message, "channel", task->earlier->channel);
        doc_string(message, "ts", task->earlier->ts);
    } else if (slack->bot_token.len) {
        doc_string(message, "channel", task->fold->route->target);
    }

    struct str json = {0};
    if (!doc_finish(message, arena, &json, &call->why))
        call->outcome = CALL_BAD_BLOCKS;
    else if (slack->bot_token.len)
        *call = slack_call_api(arena, slack, task->earlier ? "chat.update" : "chat.postMessage",
                               slack->bot_token, json);
    else
        *call = slack_call_hook(arena, task->fold->route->target, json);
    return true;
}

/* Unless call->outcome is CALL_DONE afterwards, the notification has been put off. A refusal holds
 * up only its lane, since it may concern one channel. */
static bool send_message(const struct send_task *task, struct slack_call *call, struct error *err)
{
    if (!call_slack(task, false, call, err) ||
        (call->outcome == CALL_BAD_BLOCKS && !call_slack(task, true, call, err)) ||
        !spend_quota(task, call, err))
        return false;
    if (task->earlier && call->outcome == CALL_GONE)
        call->outcome = CALL_DONE;

    const char *place = (task->earlier ? task->earlier->route : task->fold->route->name).ptr;
    if (call->outcome == CALL_DONE) {
        delivery_log_recovery(task->fold->attempt->delivery, place);
        return true;
    }
    delivery_log_failure(task->fold->attempt->delivery, place, &call->why);
    if (call->is_limited)
        return true;
    if (call->outcome == CALL_LATER || call->retry_after_ms)
        return delivery_pause_sink(task->fold->attempt, call->retry_after_ms, err);
    return fold_postpone(task->fold, err);
}

static bool update(struct send_task *task, struct error *err)
{
    struct txn *txn = task->fold->txn;
    struct notice_posts posts = {0};
    if (!notice_posts_of(txn, task->fold->notification, &posts, err))
        return false;
    if (posts.count == 0 || posts.items[0].ts.len == 0)
        return fold_end_lane(task->fold, err) && notice_posts_drop_idle_changes(txn, err);
    if (!approval_message_load(txn, task->fold->notification->key, &task->approval, err))
        return false;

    /* One channel's refusal must not leave the buttons standing in the others. */
    bool all_done = true;
    for (size_t i = 0; task->approval.row && task->slack->bot_token.len && i < posts.count; i++) {
        struct slack_call call = {0};
        task->earlier = &posts.items[i];
        if (task->earlier->ts.len == 0)
            continue;
        if (!send_message(task, &call, err))
            return false;
        if (call.outcome == CALL_LATER)
            return true;
        all_done = all_done && call.outcome == CALL_DONE;
    }
    return !all_done || fold_end_lane(task->fold, err);
}

static bool post(const struct send_task *task, struct error *err)
{
    struct slack_call call = {0};
    if (!send_message(task, &call, err))
        return false;
    if (call.outcome != CALL_DONE)
        return true;

    struct notice_post posted = {0};
    const struct str channel = json_get_string(call.answer, "channel");
    const struct str ts = json_get_string(call.answer, "ts");
    if (str_is_name(channel, "#-_.", 100) && str_is_name(ts, ".", 100)) {
        posted.channel = channel;
        posted.ts = ts;
    }
    return fold_sent(task->fold, posted, err);
}

static bool post_if_due(struct send_task *task, struct error *err)
{
    struct fold *fold = task->fold;
    const struct slack *slack = task->slack;
    const bool asks = str_is(fold->notification->kind, NOTIFICATION_ASK);
    const struct notice_route *route =
        asks ? notice_routes_find(&slack->routes, fold->notification->audience) : &slack->alerts;
    bool is_due = false;
    if (!fold_plan(fold, route, slack->per_minute, &is_due, err) ||
        (is_due && asks &&
         !approval_message_load(fold->txn, fold->notification->key, &task->approval, err)))
        return false;
    if (is_due && asks && !task->approval.row) /* it has gone from the database */
        return delivery_done(fold->attempt, err);
    return !is_due || post(task, err);
}

static bool post_or_update(struct fold *fold, struct error *err)
{
    struct send_task task = {.fold = fold, .slack = fold->attempt->sink->settings};
    return str_is(fold->notification->kind, NOTIFICATION_CHANGE) ? update(&task, err)
                                                                 : post_if_due(&task, err);
}

static bool deliver(struct delivery_attempt *attempt, struct error *err)
{
    return fold_deliver(attempt, post_or_update, err);
}

bool slack_send_run(const struct service *service, struct error *err)
{
    return delivery_run(service, &(struct sink){SINK_SLACK, deliver, service->slack}, err);
}
