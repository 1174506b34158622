#include "warden/notify/delivery.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/request/notify.h"
#include "warden/runtime/backoff.h"
#include "warden/store/notice_posts.h"

#include <sys/param.h>

enum { LOOK_AGAIN_MS = 200, LOGGED_ERRORS = 64 };

struct delivery {
    const struct sink *sink;
    struct logged_error {
        struct digest place, text;
    } logged_errors[LOGGED_ERRORS];
    size_t logged_error_count;
};

static struct logged_error *find_logged_error(struct delivery *delivery, const char *place)
{
    const struct digest wanted = digest_of(str_from(place));
    for (size_t i = 0; i < LOGGED_ERRORS; i++)
        if (str_is(str_from(delivery->logged_errors[i].place.hex), wanted.hex))
            return &delivery->logged_errors[i];
    return NULL;
}

void delivery_log_failure(struct delivery *delivery, const char *place, const struct error *why)
{
    const struct digest text = digest_of(str_from(why->text));
    struct logged_error *known = find_logged_error(delivery, place);
    if (program_stopping() || (known && str_is(str_from(known->text.hex), text.hex)))
        return;
    known =
        known ? known : &delivery->logged_errors[delivery->logged_error_count++ % LOGGED_ERRORS];
    *known = (struct logged_error){digest_of(str_from(place)), text};
    (why->kind == ERR_RETRY ? log_warning
                            : log_error)("%s: %s: %s; the messages are kept and tried again",
                                         delivery->sink->name, place, why->text);
}

void delivery_log_recovery(struct delivery *delivery, const char *place)
{
    struct logged_error *known = find_logged_error(delivery, place);
    if (!known)
        return;
    *known = (struct logged_error){0};
    log_info("%s: %s: working again", delivery->sink->name, place);
}

int64_t delivery_backoff_ms(int64_t failures)
{
    return MIN(SECOND_MS << MIN(failures, 6), MINUTE_MS);
}

bool delivery_pause_sink(struct delivery_attempt *attempt, int64_t retry_after_ms,
                         struct error *err)
{
    return program_stopping() || /* we may have broken the call off ourselves */
           notifications_rest(attempt->txn, attempt->notification,
                              MAX(retry_after_ms, delivery_backoff_ms(attempt->failures)), err);
}

bool delivery_done(struct delivery_attempt *attempt, struct error *err)
{
    return notifications_done(attempt->txn, attempt->notification->sink,
                              (struct str_list){&attempt->notification->id, 1}, err);
}

static bool enrol(struct txn *txn, struct str sink, struct error *err)
{
    bool is_new = false;
    return notifications_enrol(txn, sink, &is_new, err) &&
           (!is_new || notify_backlog(txn, sink, err));
}

bool delivery_enrol(const struct service *service, const char *sink, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(service->store, &txn, err) && enrol(&txn, str_from(sink), err) &&
           txn_commit(&txn, err);
}

static bool run_housekeeping(const struct service *service, const struct sink *sink,
                             struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct str name = str_from(sink->name);
    size_t dropped = 0;
    if (!txn_begin(service->store, &txn, err) ||
        !(sink->settings ? enrol(&txn, name, err)
                         : notifications_retire(&txn, name, &dropped, err)) ||
        !notice_posts_prune(&txn, name, err) || !txn_commit(&txn, err))
        return false;
    if (dropped)
        log_warning("%s: no warden has had its settings for a day; dropped %zu unsent messages",
                    sink->name, dropped);
    return true;
}

static bool deliver_next(const struct service *service, struct delivery *delivery, bool *busy,
                         struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct notification *notification = NULL;
    struct delivery_attempt attempt = {
        .service = service, .sink = delivery->sink, .delivery = delivery, .txn = &txn};
    if (!txn_begin(service->store, &txn, err) ||
        !notifications_take_turn(&txn, str_from(delivery->sink->name), &notification,
                                 &attempt.failures, err))
        return false;
    attempt.notification = notification;
    *busy = notification;
    return !notification || (delivery->sink->deliver(&attempt, err) && txn_commit(&txn, err));
}

bool delivery_run(const struct service *service, const struct sink *sink, struct error *err)
{
    const bool set_up = sink->settings;
    struct delivery delivery = {.sink = sink};
    struct backoff backoff = {.task = sink->name};
    int64_t housekeeping_at = 0;
    while (!program_stopping()) {
        const bool housekeeping = !set_up || clock_monotonic_ms() >= housekeeping_at;
        bool busy = false;
        if (housekeeping)
            housekeeping_at = clock_monotonic_ms() + MINUTE_MS;
        if ((housekeeping && !run_housekeeping(service, sink, err)) ||
            (set_up && !deliver_next(service, &delivery, &busy, err))) {
            backoff_wait(&backoff, err);
            continue;
        }
        backoff_over(&backoff);
        if (!busy)
            program_pause(set_up ? LOOK_AGAIN_MS : MINUTE_MS);
    }
    return true;
}
