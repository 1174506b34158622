/* send - post Slack's notifications, and keep the messages about prompts up to date.
 *
 * A message is written when it is sent, from the state of that moment. So a change that comes
 * before the post needs no update, and one that comes during it waits behind it.
 */
#include "common/clock.h"
#include "warden/notify/delivery.h"
#include "warden/notify/slack/alert_message.h"
#include "warden/notify/slack/api.h"
#include "warden/notify/slack/approval_message.h"
#include "warden/notify/slack/blocks.h"
#include "warden/store/slack_posts.h"

#include <sys/param.h>

/* A channel that has had this many agents' worth of messages lets each lane post only one. */
enum { BUSY_CHANNEL_AGENTS = 5 };

struct send_task {
    struct delivery_attempt *attempt;
    struct txn *txn; /* these two are the attempt's */
    const struct notification *notification;
    const struct slack *slack;
    struct lane lane;
    bool digest;
    struct approval_message approval;
    const struct slack_route *route;  /* for a new message */
    const struct slack_post *earlier; /* or the one to update */
};

/* Slack limits new messages for each channel, and updates for the whole workspace. */
static struct str quota_of(const struct send_task *task)
{
    return task->route ? task->route->name : STR("all updates");
}

static bool spend_quota(const struct send_task *task, const struct slack_call *call,
                        struct error *err)
{
    int64_t ms =
        task->route ? config_number(task->attempt->service->config, "slack.post_interval") : 0;
    if (call->is_limited)
        ms = MAX(ms, MAX(call->retry_after_ms, SECOND_MS));
    return ms == 0 ||
           notifications_spend_quota(task->txn, task->notification, quota_of(task), ms, err);
}

static bool compose(const struct send_task *task, bool bare, struct doc out, struct error *err)
{
    const struct notification *notification = task->notification;
    struct txn *txn = task->txn;
    if (task->digest)
        return alert_message_put_digest(out, txn, task->slack, notification, &task->lane, bare,
                                        err);
    if (str_is(notification->kind, NOTIFICATION_ALERT))
        return alert_message_put_alert(out, txn, task->slack, notification->payload, bare, err);
    approval_message_put(out, task->slack, &task->approval, txn->now, bare);
    return true;
}

static bool call_slack(const struct send_task *task, bool bare, struct slack_call *call,
                       struct error *err)
{
    const struct slack *slack = task->slack;
    struct arena *arena = &task->txn->arena;
    CLEANUP(doc_release) struct doc message = doc_new_object(BLOCKS_BYTES);
    if (!compose(task, bare, message, err))
        return false;
    if (task->earlier) {
        doc_string(message, "channel", task->earlier->channel);
        doc_string(message, "ts", task->earlier->ts);
    } else if (slack->bot_token.len) {
        doc_string(message, "channel", task->route->target);
    }

    struct str json = {0};
    if (!doc_finish(message, arena, &json, &call->why))
        call->outcome = CALL_BAD_BLOCKS;
    else if (slack->bot_token.len)
        *call = slack_call_api(arena, slack, task->earlier ? "chat.update" : "chat.postMessage",
                               slack->bot_token, json);
    else
        *call = slack_call_hook(arena, task->route->target, json);
    return true;
}

static bool postpone(const struct send_task *task, struct error *err)
{
    struct txn *txn = task->txn;
    const int64_t refusals = task->lane.refusals;
    return notifications_hold(txn, task->notification, txn->now + delivery_backoff_ms(refusals),
                              refusals + 1, err);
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

    const char *place = (task->earlier ? task->earlier->route : task->route->name).ptr;
    if (call->outcome == CALL_DONE) {
        delivery_log_recovery(task->attempt->delivery, place);
        return true;
    }
    delivery_log_failure(task->attempt->delivery, place, &call->why);
    if (call->is_limited)
        return true;
    if (call->outcome == CALL_LATER || call->retry_after_ms)
        return delivery_pause_sink(task->attempt, call->retry_after_ms, err);
    return postpone(task, err);
}

static bool finish_lane(const struct send_task *task, struct error *err)
{
    return notifications_done(task->txn, STR(SINK_SLACK), task->lane.ids, err);
}

static bool update(struct send_task *task, struct error *err)
{
    struct txn *txn = task->txn;
    struct slack_posts posts = {0};
    if (!slack_posts_of(txn, task->notification->key, &posts, err))
        return false;
    if (posts.count == 0 || posts.items[0].ts.len == 0)
        return finish_lane(task, err) && slack_posts_drop_idle_changes(txn, err);
    if (!approval_message_load(txn, task->notification->key, &task->approval, err))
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
    return !all_done || finish_lane(task, err);
}

static bool post(const struct send_task *task, struct error *err)
{
    struct slack_call call = {0};
    if (!send_message(task, &call, err))
        return false;
    if (call.outcome != CALL_DONE)
        return true;

    struct slack_post posted = {.key = task->digest ? STR("") : task->notification->key,
                                .lane = task->notification->lane,
                                .route = task->route->name};
    const struct str channel = json_get_string(call.answer, "channel");
    const struct str ts = json_get_string(call.answer, "ts");
    if (str_is_name(channel, "#-_.", 100) && str_is_name(ts, ".", 100)) {
        posted.channel = channel;
        posted.ts = ts;
    }
    return slack_posts_add(task->txn, &posted, err) &&
           (task->digest ? finish_lane(task, err) : delivery_done(task->attempt, err));
}

/* Not if it has gone from the database, or if two of its groups share a channel. */
static bool needs_post(struct send_task *task, bool *worth, struct error *err)
{
    struct slack_posts posts = {0};
    if (!approval_message_load(task->txn, task->notification->key, &task->approval, err) ||
        !slack_posts_of(task->txn, task->notification->key, &posts, err))
        return false;
    *worth = task->approval.row;
    for (size_t i = 0; i < posts.count; i++)
        *worth = *worth && (posts.items[i].is_superseded ||
                            !str_equal(posts.items[i].route, task->route->name));
    return true;
}

static bool post_or_digest(struct send_task *task, struct error *err)
{
    const bool asks = str_is(task->notification->kind, NOTIFICATION_ASK);
    task->route =
        asks ? slack_route_of(task->slack, task->notification->audience) : &task->slack->alerts;
    bool waits = false;
    if (!notifications_await_quota(task->txn, task->notification, quota_of(task), &waits, err))
        return false;
    if (waits)
        return true;

    bool worth = true;
    struct slack_minute minute = {0};
    if ((asks && !needs_post(task, &worth, err)) ||
        !slack_posts_minute(task->txn, task->notification->lane, task->route->name, &minute, err))
        return false;
    if (!worth)
        return delivery_done(task->attempt, err);

    const int64_t usual = task->slack->per_minute;
    const int64_t limit = minute.on_route >= BUSY_CHANNEL_AGENTS * usual ? 1 : usual;
    task->digest = minute.singles + (int64_t)task->lane.ids.count > limit;
    if (task->digest && minute.next_digest > task->txn->now)
        return notifications_hold(task->txn, task->notification, minute.next_digest, 0, err);
    return post(task, err);
}

static bool deliver(struct delivery_attempt *attempt, struct error *err)
{
    struct send_task task = {.attempt = attempt,
                             .txn = attempt->txn,
                             .notification = attempt->notification,
                             .slack = attempt->service->slack};
    if (!notifications_lane(attempt->txn, attempt->notification, &task.lane, err))
        return false;
    if (task.lane.held_until)
        return notifications_hold(attempt->txn, attempt->notification, task.lane.held_until,
                                  task.lane.refusals, err);
    if (str_is(attempt->notification->kind, NOTIFICATION_CHANGE) ? update(&task, err)
                                                                 : post_or_digest(&task, err))
        return true;
    if (err->kind == ERR_RETRY)
        return false;
    /* A request that we cannot write out must not block the others. */
    delivery_log_failure(attempt->delivery, attempt->notification->lane.ptr, err);
    return postpone(&task, err);
}

bool slack_send_run(const struct service *service, struct error *err)
{
    static const struct sink sink = {SINK_SLACK, deliver, slack_posts_prune};
    return delivery_run(service, &sink, service->slack, err);
}
