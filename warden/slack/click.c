#include "warden/slack/click.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/slack/blocks.h"
#include "warden/slack/call.h"
#include "warden/slack/card.h"
#include "warden/slack/press.h"
#include "warden/store/audience.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

enum { MAX_CLICKS = 128, REPLY_TRIES = 3, STORE_WAIT_SECONDS = 2 };

struct click {
    pthread_t thread;
    bool started;
    uint64_t serial;
    atomic_bool is_due, finished;

    const struct service *service;
    struct press press;
    struct ballot_answer answer;
};

struct clicks {
    pthread_mutex_t lock;
    uint64_t last_serial;
    struct click slots[MAX_CLICKS];
};

#define SAY(answer, ...) (void)snprintf((answer)->text, sizeof(answer)->text, __VA_ARGS__)

static bool decide(const struct click *click, struct ballot_answer *answer, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct account *account = NULL;
    struct card card = {0};
    bool sees = false;
    if (!txn_begin(click->service->store, &txn, err) ||
        !accounts_get_by_slack(&txn, str_from(click->press.member), &account, err) ||
        (accounts_may_act(account) && !card_load(&txn, str_from(click->press.id), &card, err)) ||
        (card.row && !audience_sees(&txn, account, card.row->id, &sees, err)) ||
        !txn_commit(&txn, err))
        return false;

    const struct ballot ballot = {.id = str_from(click->press.id),
                                  .digest = str_from(click->press.digest),
                                  .account = account ? account->name : STR(""),
                                  .door = DOOR_SLACK,
                                  .approve = click->press.approve};
    if (!account)
        SAY(answer,
            "No account is linked to you. An operator can link one with: warden user set NAME "
            "--slack %s",
            click->press.member);
    else if (sees && click->press.approve && card.row->status == STATUS_PENDING &&
             card_needs_page(&card))
        SAY(answer, "%s", card_needs_page(&card));
    else
        return approval_cast(click->service, &ballot, answer, err);
    return true;
}

static bool respond(const struct click *click, struct buf *message, int most_tries)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(32 * MIB);
    struct slack_call call = {0};
    struct str json = {0};
    json_close(message, '}');
    for (int tries = 1; buf_finish(message, &json, &call.why); tries++) {
        call = slack_call_hook(&arena, str_from(click->press.response_url), json);
        if (call.fate != CALL_LATER || tries == most_tries || call.retry_after_ms > MINUTE_MS ||
            !program_pause(MAX(call.retry_after_ms, SECOND_MS)))
            break;
    }
    if (call.fate != CALL_DONE)
        log_warning("slack: cannot reply to %s: %s", click->press.member, call.why.text);
    return call.fate == CALL_DONE;
}

static bool reply_in_private(const struct click *click, const char *title, const char *text,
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
static bool retire_buttons(const struct click *click, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct card card = {0};
    if (!txn_begin(click->service->store, &txn, err) ||
        !card_load(&txn, str_from(click->press.id), &card, err) || !txn_commit(&txn, err))
        return false;
    if (!card.row || card.row->status == STATUS_PENDING)
        return true;
    CLEANUP(buf_release) struct buf message = buf_with_limit(BLOCKS_BYTES);
    card_put(&message, click->service->slack, &card, txn.now);
    json_put_bool(&message, "replace_original", true);
    respond(click, &message, REPLY_TRIES);
    return true;
}

static void *store(void *argument)
{
    struct click *click = argument;
    LOG_ABOUT(.id = str_from(click->press.id));
    struct ballot_answer *answer = &click->answer;
    struct error err = {0};
    if (!decide(click, answer, &err)) {
        log_error("slack: a click by %s: %s", click->press.member, err.text);
        *answer = (struct ballot_answer){0};
        SAY(answer, "The warden could not make sure that this was stored. Look at the request, "
                    "and click again if it still waits.");
    } else if (answer->fate != BALLOT_COUNTED) {
        log_info("slack: a click by %s on %s did not count: %s", click->press.member,
                 click->press.id, answer->text);
    }
    return NULL;
}

/* Slack never repeats a click that was acknowledged. If the person cannot be warned either, it
 * stays unacknowledged until it is stored, so that Slack shows a warning of its own. */
static void store_or_warn(struct click *click)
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
    struct click *click = argument;
    LOG_ABOUT(.id = str_from(click->press.id));
    store_or_warn(click);
    click->is_due = true;
    if (click->press.response_url[0]) {
        const struct ballot_answer *answer = &click->answer;
        struct error err = {0};
        reply_in_private(click,
                         answer->fate == BALLOT_COUNTED ? "Your click counted"
                                                        : "Your click did not count",
                         answer->text, REPLY_TRIES);
        if (!click->service->slack->bot_token.len && answer->fate >= BALLOT_STALE &&
            !retire_buttons(click, &err))
            log_warning("slack: %s", err.text);
    }
    click->finished = true;
    return NULL;
}

static struct click *free_slot(struct clicks *clicks)
{
    struct click *found = NULL;
    for (struct click *slot = clicks->slots; slot < clicks->slots + MAX_CLICKS; slot++) {
        if (slot->started && slot->finished) {
            pthread_join(slot->thread, NULL);
            slot->started = false;
        }
        found = slot->started ? found : slot;
    }
    return found;
}

bool click_start(const struct service *service, const struct json *payload,
                 struct click_ticket *out, struct error *err)
{
    *out = (struct click_ticket){0};
    struct click click = {.service = service};
    if (!press_read(service->slack, payload, &click.press))
        return true;
    struct clicks *clicks = service->slack->clicks;
    pthread_mutex_lock(&clicks->lock);
    struct click *slot = free_slot(clicks);
    if (slot) {
        *slot = click;
        slot->serial = ++clicks->last_serial;
        *out = (struct click_ticket){slot->serial};
        slot->started = pthread_create(&slot->thread, NULL, handle, slot) == 0;
    }
    const bool started = slot && slot->started;
    pthread_mutex_unlock(&clicks->lock);
    return started || fail(err, ERR_RETRY, "too many clicks from Slack are under way");
}

bool click_is_due(const struct service *service, struct click_ticket ticket)
{
    struct clicks *clicks = service->slack->clicks;
    bool waits = false;
    pthread_mutex_lock(&clicks->lock);
    for (const struct click *slot = clicks->slots; slot < clicks->slots + MAX_CLICKS; slot++)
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
