#include "warden/slack/send.h"
#include "common/clock.h"
#include "warden/notify/courier.h"
#include "warden/slack/blocks.h"
#include "warden/slack/bulletin.h"
#include "warden/slack/call.h"
#include "warden/slack/card.h"
#include "warden/store/slack_posts.h"

#include <sys/param.h>

/* A channel that has had this many agents' worth of messages lets each lane post only one. */
enum { CROWD = 5 };

struct errand {
    struct turn *turn;
    const struct slack *slack;
    struct lane lane;
    bool digest;
    struct card card;
    const struct slack_route *route;  /* for a new message */
    const struct slack_post *earlier; /* or the one to update */
};

/* Slack limits new messages for each channel, and updates for the whole workspace. */
static struct str quota_of(const struct errand *errand)
{
    return errand->route ? errand->route->name : STR("all updates");
}

static bool spend_quota(const struct errand *errand, const struct slack_call *call,
                        struct error *err)
{
    const struct turn *turn = errand->turn;
    int64_t ms = errand->route ? config_number(turn->service->config, "slack.post_interval") : 0;
    if (call->is_limited)
        ms = MAX(ms, MAX(call->retry_after_ms, SECOND_MS));
    return ms == 0 || notices_spend_quota(turn->txn, turn->notice, quota_of(errand), ms, err);
}

static bool compose(const struct errand *errand, bool bare, struct buf *out, struct error *err)
{
    const struct notice *notice = errand->turn->notice;
    struct txn *txn = errand->turn->txn;
    if (errand->digest)
        return bulletin_put_digest(out, txn, errand->slack, notice, &errand->lane, bare, err);
    if (str_is(notice->kind, NOTICE_ALERT))
        return bulletin_put_alert(out, txn, errand->slack, notice->payload, bare, err);
    if (bare)
        card_put_bare(out, errand->slack, &errand->card);
    else
        card_put(out, errand->slack, &errand->card, txn->now);
    return true;
}

static bool attempt(const struct errand *errand, bool bare, struct slack_call *call,
                    struct error *err)
{
    const struct slack *slack = errand->slack;
    struct arena *arena = &errand->turn->txn->arena;
    CLEANUP(buf_release) struct buf message = buf_with_limit(BLOCKS_BYTES);
    if (!compose(errand, bare, &message, err))
        return false;
    if (errand->earlier) {
        json_put_string(&message, "channel", errand->earlier->channel);
        json_put_string(&message, "ts", errand->earlier->ts);
    } else if (slack->bot_token.len) {
        json_put_string(&message, "channel", errand->route->target);
    }
    json_close(&message, '}');

    struct str json = {0};
    if (!buf_finish(&message, &json, &call->why))
        call->fate = CALL_BAD_BLOCKS;
    else if (slack->bot_token.len)
        *call = slack_call_api(arena, slack, errand->earlier ? "chat.update" : "chat.postMessage",
                               slack->bot_token, json);
    else
        *call = slack_call_hook(arena, errand->route->target, json);
    return true;
}

static bool put_off(const struct errand *errand, struct error *err)
{
    struct txn *txn = errand->turn->txn;
    const int64_t refusals = errand->lane.refusals;
    return notices_hold(txn, errand->turn->notice, txn->now + courier_backoff_ms(refusals),
                        refusals + 1, err);
}

/* Unless call->fate is CALL_DONE afterwards, the notice has been put off. A refusal holds up only
 * its lane, since it may concern one channel. */
static bool send_message(const struct errand *errand, struct slack_call *call, struct error *err)
{
    struct turn *turn = errand->turn;
    if (!attempt(errand, false, call, err) ||
        (call->fate == CALL_BAD_BLOCKS && !attempt(errand, true, call, err)) ||
        !spend_quota(errand, call, err))
        return false;
    if (errand->earlier && call->fate == CALL_GONE)
        call->fate = CALL_DONE;

    const char *place = (errand->earlier ? errand->earlier->route : errand->route->name).ptr;
    if (call->fate == CALL_DONE) {
        courier_relieved(turn->courier, place);
        return true;
    }
    courier_complain(turn->courier, place, &call->why);
    if (call->is_limited)
        return true;
    if (call->fate == CALL_LATER || call->retry_after_ms)
        return courier_rest(turn, call->retry_after_ms, err);
    return put_off(errand, err);
}

static bool finish_lane(const struct errand *errand, struct error *err)
{
    return notices_done(errand->turn->txn, STR(SINK_SLACK), errand->lane.ids, err);
}

static bool update(struct errand *errand, struct error *err)
{
    struct txn *txn = errand->turn->txn;
    struct slack_posts posts = {0};
    if (!slack_posts_of(txn, errand->turn->notice->key, &posts, err))
        return false;
    if (posts.count == 0 || posts.items[0].ts.len == 0)
        return finish_lane(errand, err) && slack_posts_drop_idle_changes(txn, err);
    if (!card_load(txn, errand->turn->notice->key, &errand->card, err))
        return false;

    /* One channel's refusal must not leave the buttons standing in the others. */
    bool all_done = true;
    for (size_t i = 0; errand->card.row && errand->slack->bot_token.len && i < posts.count; i++) {
        struct slack_call call = {0};
        errand->earlier = &posts.items[i];
        if (errand->earlier->ts.len == 0)
            continue;
        if (!send_message(errand, &call, err))
            return false;
        if (call.fate == CALL_LATER)
            return true;
        all_done = all_done && call.fate == CALL_DONE;
    }
    return !all_done || finish_lane(errand, err);
}

static bool post(const struct errand *errand, struct error *err)
{
    struct turn *turn = errand->turn;
    struct slack_call call = {0};
    if (!send_message(errand, &call, err))
        return false;
    if (call.fate != CALL_DONE)
        return true;

    struct slack_post posted = {.key = errand->digest ? STR("") : turn->notice->key,
                                .lane = turn->notice->lane,
                                .route = errand->route->name};
    const struct str channel = json_get_string(call.answer, "channel");
    const struct str ts = json_get_string(call.answer, "ts");
    if (str_is_name(channel, "#-_.", 100) && str_is_name(ts, ".", 100)) {
        posted.channel = channel;
        posted.ts = ts;
    }
    return slack_posts_add(turn->txn, &posted, err) &&
           (errand->digest ? finish_lane(errand, err) : courier_done(turn, err));
}

/* Not if it has gone from the database, or if two of its groups share a channel. */
static bool is_worth_asking(struct errand *errand, bool *worth, struct error *err)
{
    const struct turn *turn = errand->turn;
    struct slack_posts posts = {0};
    if (!card_load(turn->txn, turn->notice->key, &errand->card, err) ||
        !slack_posts_of(turn->txn, turn->notice->key, &posts, err))
        return false;
    *worth = errand->card.row;
    for (size_t i = 0; i < posts.count; i++)
        *worth = *worth && (posts.items[i].is_superseded ||
                            !str_equal(posts.items[i].route, errand->route->name));
    return true;
}

static bool post_or_fold(struct errand *errand, struct error *err)
{
    struct turn *turn = errand->turn;
    const bool asks = str_is(turn->notice->kind, NOTICE_ASK);
    errand->route =
        asks ? slack_route_of(errand->slack, turn->notice->audience) : &errand->slack->alerts;
    bool waits = false;
    if (!notices_await_quota(turn->txn, turn->notice, quota_of(errand), &waits, err))
        return false;
    if (waits)
        return true;

    bool worth = true;
    struct slack_minute minute = {0};
    if ((asks && !is_worth_asking(errand, &worth, err)) ||
        !slack_posts_minute(turn->txn, turn->notice->lane, errand->route->name, &minute, err))
        return false;
    if (!worth)
        return courier_done(turn, err);

    const int64_t usual = errand->slack->per_minute;
    const int64_t limit = minute.on_route >= CROWD * usual ? 1 : usual;
    errand->digest = minute.singles + (int64_t)errand->lane.ids.count > limit;
    if (errand->digest && minute.next_digest > turn->txn->now)
        return notices_hold(turn->txn, turn->notice, minute.next_digest, 0, err);
    return post(errand, err);
}

static bool deliver(struct turn *turn, struct error *err)
{
    struct errand errand = {.turn = turn, .slack = turn->service->slack};
    if (!notices_lane(turn->txn, turn->notice, &errand.lane, err))
        return false;
    if (errand.lane.held_until)
        return notices_hold(turn->txn, turn->notice, errand.lane.held_until, errand.lane.refusals,
                            err);
    if (str_is(turn->notice->kind, NOTICE_CHANGE) ? update(&errand, err)
                                                  : post_or_fold(&errand, err))
        return true;
    if (err->kind == ERR_RETRY)
        return false;
    /* A request that we cannot write out must not block the others. */
    courier_complain(turn->courier, turn->notice->lane.ptr, err);
    return put_off(&errand, err);
}

bool slack_send_run(const struct service *service, struct error *err)
{
    static const struct sink sink = {SINK_SLACK, deliver, slack_posts_prune};
    return courier_run(service, &sink, service->slack, err);
}
