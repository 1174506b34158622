#include "warden/notify/slack/interaction.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/notify/slack/api.h"
#include "warden/notify/slack/approval_message.h"
#include "warden/notify/slack/blocks.h"
#include "warden/notify/slack/button_press.h"
#include "warden/store/audience.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

enum { MAX_CLICKS = 128, REPLY_TRIES = 3, STORE_WAIT_SECONDS = 2 };

struct interaction {
    pthread_t thread;
    bool started;
    uint64_t serial;
    atomic_bool is_due, finished;

    const struct service *service;
    struct button_press press;
    struct vote_answer answer;
};

struct clicks {
    pthread_mutex_t lock;
    uint64_t last_serial;
    struct interaction slots[MAX_CLICKS];
};

#define SAY(answer, ...) (void)snprintf((answer)->text, sizeof(answer)->text, __VA_ARGS__)

static bool decide(const struct interaction *click, struct vote_answer *answer, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct account *account = NULL;
    struct approval_message card = {0};
    bool sees = false;
    if (!txn_begin(click->service->store, &txn, err) ||
        !accounts_get_by_slack(&txn, str_from(click->press.member), &account, err) ||
        (accounts_may_act(account) &&
         !approval_message_load(&txn, str_from(click->press.id), &card, err)) ||
        (card.row && !audience_sees(&txn, account, card.row->id, &sees, err)) ||
        !txn_commit(&txn, err))
        return false;

    const struct vote vote = {.id = str_from(click->press.id),
                              .digest = str_from(click->press.digest),
                              .account = account ? account->name : STR(""),
                              .channel = CHANNEL_SLACK,
                              .approve = click->press.approve};
    if (!account)
        SAY(answer,
            "No account is linked to you. An operator can link one with: warden user set NAME "
            "--slack %s",
            click->press.member);
    else if (sees && click->press.approve && card.row->status == STATUS_PENDING &&
             approval_message_needs_page(&card))
        SAY(answer, "%s", approval_message_needs_page(&card));
    else
        return approval_cast(click->service, &vote, answer, err);
    return true;
}

static bool respond(const struct interaction *click, struct buf *message, int most_tries)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(32 * MIB);
    struct slack_call call = {0};
    struct str json = {0};
    json_close(message, '}');
    for (int tries = 1; buf_finish(message, &json, &call.why); tries++) {
        call = slack_call_hook(&arena, str_from(click->press.response_url), json);
        if (call.outcome != CALL_LATER || tries == most_tries || call.retry_after_ms > MINUTE_MS ||
            !program_pause(MAX(call.retry_after_ms, SECOND_MS)))
            break;
    }
    if (call.outcome != CALL_DONE)
        log_warning("slack: cannot reply to %s: %s", click->press.member, call.why.text);
    return call.outcome == CALL_DONE;
}

static bool reply_in_private(const struct interaction *click, const char *title, const char *text,
                             int most_tries)
{
    CLEANUP(buf_release) struct buf message = buf_with_limit(BLOCKS_BYTES);
    blocks_begin(&message, title);
    blocks_line(&message, click->press.approve ? STR("Approve") : STR("Deny"), str_from(text),
                BLOCKS_WHOLE);
    blocks_link(&message, "Open the request", click->service->slack->page_url,
                str_from(click->press.id));
    blocks_end_text(&message);
    blocks_end(&message);
    json_put_text(&message, "response_type", "ephemeral");
    json_put_bool(&message, "replace_original", false);
    return respond(click, &message, most_tries);
}

/* A click is the only chance to change a webhook's message. */
static bool retire_buttons(const struct interaction *click, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct approval_message card = {0};
    if (!txn_begin(click->service->store, &txn, err) ||
        !approval_message_load(&txn, str_from(click->press.id), &card, err) ||
        !txn_commit(&txn, err))
        return false;
    if (!card.row || card.row->status == STATUS_PENDING)
        return true;
    CLEANUP(buf_release) struct buf message = buf_with_limit(BLOCKS_BYTES);
    approval_message_put(&message, click->service->slack, &card, txn.now);
    json_put_bool(&message, "replace_original", true);
    respond(click, &message, REPLY_TRIES);
    return true;
}

static void *store(void *argument)
{
    struct interaction *click = argument;
    LOG_ABOUT(.id = str_from(click->press.id));
    struct vote_answer *answer = &click->answer;
    struct error err = {0};
    if (!decide(click, answer, &err)) {
        log_error("slack: a click by %s: %s", click->press.member, err.text);
        *answer = (struct vote_answer){0};
        SAY(answer, "The warden could not make sure that this was stored. Look at the request, "
                    "and click again if it still waits.");
    } else if (answer->outcome != VOTE_COUNTED) {
        log_info("slack: a click by %s on %s did not count: %s", click->press.member,
                 click->press.id, answer->text);
    }
    return NULL;
}

/* Slack never repeats a click that was acknowledged. If the person cannot be warned either, it
 * stays unacknowledged until it is stored, so that Slack shows a warning of its own. */
static void store_or_warn(struct interaction *click)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, store, click) != 0) {
        store(click);
        return;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += STORE_WAIT_SECONDS;
    if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
        return;
    click->is_due = !click->press.response_url[0] ||
                    reply_in_private(click, "Your click is not stored yet",
                                     "The warden's database is slow. If no second reply follows, "
                                     "look at the request, and click again if it still waits.",
                                     1);
    pthread_join(thread, NULL);
}

static void *handle(void *argument)
{
    struct interaction *click = argument;
    LOG_ABOUT(.id = str_from(click->press.id));
    store_or_warn(click);
    click->is_due = true;
    if (click->press.response_url[0]) {
        const struct vote_answer *answer = &click->answer;
        struct error err = {0};
        reply_in_private(click,
                         answer->outcome == VOTE_COUNTED ? "Your click counted"
                                                         : "Your click did not count",
                         answer->text, REPLY_TRIES);
        if (!click->service->slack->bot_token.len && answer->outcome >= VOTE_STALE &&
            !retire_buttons(click, &err))
            log_warning("slack: %s", err.text);
    }
    click->finished = true;
    return NULL;
}

static struct interaction *free_slot(struct clicks *clicks)
{
    struct interaction *found = NULL;
    for (struct interaction *slot = clicks->slots; slot < clicks->slots + MAX_CLICKS; slot++) {
        if (slot->started && slot->finished) {
            pthread_join(slot->thread, NULL);
            slot->started = false;
        }
        found = slot->started ? found : slot;
    }
    return found;
}

bool interaction_start(const struct service *service, const struct json *payload,
                       struct interaction_ticket *out, struct error *err)
{
    *out = (struct interaction_ticket){0};
    struct interaction click = {.service = service};
    if (!button_press_read(service->slack, payload, &click.press))
        return true;
    struct clicks *clicks = service->slack->clicks;
    pthread_mutex_lock(&clicks->lock);
    struct interaction *slot = free_slot(clicks);
    if (slot) {
        *slot = click;
        slot->serial = ++clicks->last_serial;
        *out = (struct interaction_ticket){slot->serial};
        slot->started = pthread_create(&slot->thread, NULL, handle, slot) == 0;
    }
    const bool started = slot && slot->started;
    pthread_mutex_unlock(&clicks->lock);
    return started || fail(err, ERR_RETRY, "too many clicks from Slack are under way");
}

bool interaction_is_due(const struct service *service, struct interaction_ticket ticket)
{
    struct clicks *clicks = service->slack->clicks;
    bool waits = false;
    pthread_mutex_lock(&clicks->lock);
    for (const struct interaction *slot = clicks->slots; slot < clicks->slots + MAX_CLICKS; slot++)
        waits = waits || (slot->started && slot->serial == ticket.serial && !slot->is_due);
    pthread_mutex_unlock(&clicks->lock);
    return !waits;
}

static void join_all(void *argument)
{
    struct clicks *clicks = argument;
    for (size_t i = 0; i < MAX_CLICKS; i++)
        if (clicks->slots[i].started)
            pthread_join(clicks->slots[i].thread, NULL);
}

bool clicks_new(struct arena *arena, struct clicks **out, struct error *err)
{
    if (!(*out = ARENA_NEW(arena, struct clicks, 1, err)))
        return false;
    pthread_mutex_init(&(*out)->lock, NULL);
    return arena_own(arena, join_all, *out, err);
}
