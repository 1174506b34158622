#include "warden/notify/slack/interaction.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/notify/slack/api.h"
#include "warden/notify/slack/approval_message.h"
#include "warden/notify/slack/blocks.h"
#include "warden/notify/slack/button_press.h"
#include "warden/store/visibility.h"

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

struct interaction_pool {
    pthread_mutex_t lock;
    uint64_t last_serial;
    struct interaction slots[MAX_CLICKS];
};

#define SET_TEXT(answer, ...) (void)snprintf((answer)->text, sizeof(answer)->text, __VA_ARGS__)

static bool decide(const struct interaction *click, struct vote_answer *answer, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct account *account = NULL;
    struct approval_message approval = {0};
    bool sees = false;
    if (!txn_begin(click->service->store, &txn, err) ||
        !accounts_get_by_slack(&txn, str_from(click->press.member), &account, err) ||
        (accounts_may_act(account) &&
         !approval_message_load(&txn, str_from(click->press.id), &approval, err)) ||
        (approval.row && !visibility_check(&txn, account, approval.row->id, &sees, err)) ||
        !txn_commit(&txn, err))
        return false;

    const struct vote vote = {.id = str_from(click->press.id),
                              .digest = str_from(click->press.digest),
                              .changes_digest = approval.changes_digest,
                              .account = account ? account->name : STR(""),
                              .channel = CHANNEL_SLACK,
                              .approve = click->press.approve};
    if (!account)
        SET_TEXT(answer,
                 "No account is linked to you. An operator can link one with: warden user set NAME "
                 "--slack %s",
                 click->press.member);
    else if (sees && click->press.approve && approval.row->status == STATUS_PENDING &&
             approval_message_needs_page(&approval))
        SET_TEXT(answer, "%s", approval_message_needs_page(&approval));
    else
        return approval_cast(click->service, &vote, answer, err);
    return true;
}

static bool respond(const struct interaction *click, struct doc message, int most_tries)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(32 * MIB);
    struct slack_call call = {0};
    struct str json = {0};
    const bool is_written = doc_finish(message, &arena, &json, &call.why);
    for (int tries = 1; is_written; tries++) {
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
    CLEANUP(doc_release) struct doc message = doc_new_object(BLOCKS_BYTES);
    const struct doc out = blocks_begin(message, title).text;
    blocks_line(out, click->press.approve ? STR("Approve") : STR("Deny"), str_from(text),
                BLOCKS_WHOLE);
    blocks_link(out, "Open the request", click->service->slack->page_url,
                str_from(click->press.id));
    doc_text(message, "response_type", "ephemeral");
    doc_bool(message, "replace_original", false);
    return respond(click, message, most_tries);
}

/* A click is the only chance to change a webhook's message. */
static bool remove_buttons(const struct interaction *click, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct approval_message approval = {0};
    if (!txn_begin(click->service->store, &txn, err) ||
        !approval_message_load(&txn, str_from(click->press.id), &approval, err) ||
        !txn_commit(&txn, err))
        return false;
    if (!approval.row || approval.row->status == STATUS_PENDING)
        return true;
    CLEANUP(doc_release) struct doc message = doc_new_object(BLOCKS_BYTES);
    approval_message_put(message, click->service->slack, &approval, txn.now, false);
    doc_bool(message, "replace_original", true);
    respond(click, message, REPLY_TRIES);
    return true;
}

static void *store_vote(void *argument)
{
    struct interaction *click = argument;
    LOG_ABOUT(.id = str_from(click->press.id));
    struct vote_answer *answer = &click->answer;
    struct error err = {0};
    if (!decide(click, answer, &err)) {
        log_error("slack: a click by %s: %s", click->press.member, err.text);
        *answer = (struct vote_answer){0};
        SET_TEXT(answer,
                 "The warden could not make sure that this was stored. Look at the request, "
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
    if (pthread_create(&thread, NULL, store_vote, click) != 0) {
        store_vote(click);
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
            !remove_buttons(click, &err))
            log_warning("slack: %s", err.text);
    }
    click->finished = true;
    return NULL;
}

static struct interaction *free_slot(struct interaction_pool *pool)
{
    struct interaction *found = NULL;
    for (struct interaction *slot = pool->slots; slot < pool->slots + MAX_CLICKS; slot++) {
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
    struct interaction_pool *pool = service->slack->clicks;
    pthread_mutex_lock(&pool->lock);
    struct interaction *slot = free_slot(pool);
    if (slot) {
        *slot = click;
        slot->serial = ++pool->last_serial;
        *out = (struct interaction_ticket){slot->serial};
        slot->started = pthread_create(&slot->thread, NULL, handle, slot) == 0;
    }
    const bool started = slot && slot->started;
    pthread_mutex_unlock(&pool->lock);
    return started || fail(err, ERR_RETRY, "too many clicks from Slack are under way");
}

bool interaction_is_due(const struct service *service, struct interaction_ticket ticket)
{
    struct interaction_pool *pool = service->slack->clicks;
    bool waits = false;
    pthread_mutex_lock(&pool->lock);
    for (const struct interaction *slot = pool->slots; slot < pool->slots + MAX_CLICKS; slot++)
        waits = waits || (slot->started && slot->serial == ticket.serial && !slot->is_due);
    pthread_mutex_unlock(&pool->lock);
    return !waits;
}

static void join_all(void *argument)
{
    struct interaction_pool *pool = argument;
    for (size_t i = 0; i < MAX_CLICKS; i++)
        if (pool->slots[i].started)
            pthread_join(pool->slots[i].thread, NULL);
}

bool interaction_pool_new(struct arena *arena, struct interaction_pool **out, struct error *err)
{
    if (!(*out = ARENA_NEW(arena, struct interaction_pool, 1, err)))
        return false;
    pthread_mutex_init(&(*out)->lock, NULL);
    return arena_own(arena, join_all, *out, err);
}
