#include "warden/notify/slack/send.h"
#include "common/clock.h"
#include "warden/notify/delivery.h"
#include "warden/notify/slack/alert_message.h"
#include "warden/notify/slack/api.h"
#include "warden/notify/slack/approval_message.h"
#include "warden/notify/slack/blocks.h"
#include "warden/store/slack_posts.h"

#include <sys/param.h>

/* A channel that has had this many agents' worth of messages lets each lane post only one. */
enum { CROWD = 5 };

struct send_task {
    struct attempt_context *attempt_context;
    const struct slack *slack;
    struct lane lane;
    bool digest;
    struct approval_message card;
    const struct slack_route *route;  /* for a new message */
    const struct slack_post *earlier; /* or the one to update */
};

/* Slack limits new messages for each channel, and updates for the whole workspace. */
static struct str quota_of(const struct send_task *send_task)
{
    return send_task->route ? send_task->route->name : STR("all updates");
}

static bool spend_quota(const struct send_task *send_task, const struct slack_call *call,
                        struct error *err)
{
    const struct attempt_context *attempt_context = send_task->attempt_context;
    int64_t ms = send_task->route
                     ? config_number(attempt_context->service->config, "slack.post_interval")
                     : 0;
    if (call->is_limited)
        ms = MAX(ms, MAX(call->retry_after_ms, SECOND_MS));
    return ms == 0 || notifications_spend_quota(attempt_context->txn, attempt_context->notification,
                                                quota_of(send_task), ms, err);
}

static bool compose(const struct send_task *send_task, bool bare, struct buf *out,
                    struct error *err)
{
    const struct notification *notification = send_task->attempt_context->notification;
    struct txn *txn = send_task->attempt_context->txn;
    if (send_task->digest)
        return alert_message_put_digest(out, txn, send_task->slack, notification, &send_task->lane,
                                        bare, err);
    if (str_is(notification->kind, NOTIFICATION_ALERT))
        return alert_message_put_alert(out, txn, send_task->slack, notification->payload, bare,
                                       err);
    if (bare)
        approval_message_put_bare(out, send_task->slack, &send_task->card);
    else
        approval_message_put(out, send_task->slack, &send_task->card, txn->now);
    return true;
}

static bool attempt(const struct send_task *send_task, bool bare, struct slack_call *call,
                    struct error *err)
{
    const struct slack *slack = send_task->slack;
    struct arena *arena = &send_task->attempt_context->txn->arena;
    CLEANUP(buf_release) struct buf message = buf_with_limit(BLOCKS_BYTES);
    if (!compose(send_task, bare, &message, err))
        return false;
    if (send_task->earlier) {
        json_put_string(&message, "channel", send_task->earlier->channel);
        json_put_string(&message, "ts", send_task->earlier->ts);
    } else if (slack->bot_token.len) {
        json_put_string(&message, "channel", send_task->route->target);
    }
    json_close(&message, '}');

    struct str json = {0};
    if (!buf_finish(&message, &json, &call->why))
        call->outcome = CALL_BAD_BLOCKS;
    else if (slack->bot_token.len)
        *call =
            slack_call_api(arena, slack, send_task->earlier ? "chat.update" : "chat.postMessage",
                           slack->bot_token, json);
    else
        *call = slack_call_hook(arena, send_task->route->target, json);
    return true;
}

static bool put_off(const struct send_task *send_task, struct error *err)
{
    struct txn *txn = send_task->attempt_context->txn;
    const int64_t refusals = send_task->lane.refusals;
    return notifications_hold(txn, send_task->attempt_context->notification,
                              txn->now + delivery_backoff_ms(refusals), refusals + 1, err);
}

/* Unless call->fate is CALL_DONE afterwards, the notice has been put off. A refusal holds up only
 * its lane, since it may concern one channel. */
static bool send_message(const struct send_task *send_task, struct slack_call *call,
                         struct error *err)
{
    struct attempt_context *attempt_context = send_task->attempt_context;
    if (!attempt(send_task, false, call, err) ||
        (call->outcome == CALL_BAD_BLOCKS && !attempt(send_task, true, call, err)) ||
        !spend_quota(send_task, call, err))
        return false;
    if (send_task->earlier && call->outcome == CALL_GONE)
        call->outcome = CALL_DONE;

    const char *place =
        (send_task->earlier ? send_task->earlier->route : send_task->route->name).ptr;
    if (call->outcome == CALL_DONE) {
        delivery_relieved(attempt_context->delivery, place);
        return true;
    }
    delivery_complain(attempt_context->delivery, place, &call->why);
    if (call->is_limited)
        return true;
    if (call->outcome == CALL_LATER || call->retry_after_ms)
        return delivery_rest(attempt_context, call->retry_after_ms, err);
    return put_off(send_task, err);
}

static bool finish_lane(const struct send_task *send_task, struct error *err)
{
    return notifications_done(send_task->attempt_context->txn, STR(SINK_SLACK), send_task->lane.ids,
                              err);
}

static bool update(struct send_task *send_task, struct error *err)
{
    struct txn *txn = send_task->attempt_context->txn;
    struct slack_posts posts = {0};
    if (!slack_posts_of(txn, send_task->attempt_context->notification->key, &posts, err))
        return false;
    if (posts.count == 0 || posts.items[0].ts.len == 0)
        return finish_lane(send_task, err) && slack_posts_drop_idle_changes(txn, err);
    if (!approval_message_load(txn, send_task->attempt_context->notification->key, &send_task->card,
                               err))
        return false;

    /* One channel's refusal must not leave the buttons standing in the others. */
    bool all_done = true;
    for (size_t i = 0; send_task->card.row && send_task->slack->bot_token.len && i < posts.count;
         i++) {
        struct slack_call call = {0};
        send_task->earlier = &posts.items[i];
        if (send_task->earlier->ts.len == 0)
            continue;
        if (!send_message(send_task, &call, err))
            return false;
        if (call.outcome == CALL_LATER)
            return true;
        all_done = all_done && call.outcome == CALL_DONE;
    }
    return !all_done || finish_lane(send_task, err);
}

static bool post(const struct send_task *send_task, struct error *err)
{
    struct attempt_context *attempt_context = send_task->attempt_context;
    struct slack_call call = {0};
    if (!send_message(send_task, &call, err))
        return false;
    if (call.outcome != CALL_DONE)
        return true;

    struct slack_post posted = {.key = send_task->digest ? STR("")
                                                         : attempt_context->notification->key,
                                .lane = attempt_context->notification->lane,
                                .route = send_task->route->name};
    const struct str channel = json_get_string(call.answer, "channel");
    const struct str ts = json_get_string(call.answer, "ts");
    if (str_is_name(channel, "#-_.", 100) && str_is_name(ts, ".", 100)) {
        posted.channel = channel;
        posted.ts = ts;
    }
    return slack_posts_add(attempt_context->txn, &posted, err) &&
           (send_task->digest ? finish_lane(send_task, err) : delivery_done(attempt_context, err));
}

/* Not if it has gone from the database, or if two of its groups share a channel. */
static bool is_worth_asking(struct send_task *send_task, bool *worth, struct error *err)
{
    const struct attempt_context *attempt_context = send_task->attempt_context;
    struct slack_posts posts = {0};
    if (!approval_message_load(attempt_context->txn, attempt_context->notification->key,
                               &send_task->card, err) ||
        !slack_posts_of(attempt_context->txn, attempt_context->notification->key, &posts, err))
        return false;
    *worth = send_task->card.row;
    for (size_t i = 0; i < posts.count; i++)
        *worth = *worth && (posts.items[i].is_superseded ||
                            !str_equal(posts.items[i].route, send_task->route->name));
    return true;
}

static bool post_or_fold(struct send_task *send_task, struct error *err)
{
    struct attempt_context *attempt_context = send_task->attempt_context;
    const bool asks = str_is(attempt_context->notification->kind, NOTIFICATION_ASK);
    send_task->route =
        asks ? slack_route_of(send_task->slack, attempt_context->notification->audience)
             : &send_task->slack->alerts;
    bool waits = false;
    if (!notifications_await_quota(attempt_context->txn, attempt_context->notification,
                                   quota_of(send_task), &waits, err))
        return false;
    if (waits)
        return true;

    bool worth = true;
    struct slack_minute minute = {0};
    if ((asks && !is_worth_asking(send_task, &worth, err)) ||
        !slack_posts_minute(attempt_context->txn, attempt_context->notification->lane,
                            send_task->route->name, &minute, err))
        return false;
    if (!worth)
        return delivery_done(attempt_context, err);

    const int64_t usual = send_task->slack->per_minute;
    const int64_t limit = minute.on_route >= CROWD * usual ? 1 : usual;
    send_task->digest = minute.singles + (int64_t)send_task->lane.ids.count > limit;
    if (send_task->digest && minute.next_digest > attempt_context->txn->now)
        return notifications_hold(attempt_context->txn, attempt_context->notification,
                                  minute.next_digest, 0, err);
    return post(send_task, err);
}

static bool deliver(struct attempt_context *attempt_context, struct error *err)
{
    struct send_task send_task = {.attempt_context = attempt_context,
                                  .slack = attempt_context->service->slack};
    if (!notifications_lane(attempt_context->txn, attempt_context->notification, &send_task.lane,
                            err))
        return false;
    if (send_task.lane.held_until)
        return notifications_hold(attempt_context->txn, attempt_context->notification,
                                  send_task.lane.held_until, send_task.lane.refusals, err);
    if (str_is(attempt_context->notification->kind, NOTIFICATION_CHANGE)
            ? update(&send_task, err)
            : post_or_fold(&send_task, err))
        return true;
    if (err->kind == ERR_RETRY)
        return false;
    /* A request that we cannot write out must not block the others. */
    delivery_complain(attempt_context->delivery, attempt_context->notification->lane.ptr, err);
    return put_off(&send_task, err);
}

bool slack_send_run(const struct service *service, struct error *err)
{
    static const struct sink sink = {SINK_SLACK, deliver, slack_posts_prune};
    return delivery_run(service, &sink, service->slack, err);
}
