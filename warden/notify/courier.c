#include "warden/notify/courier.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/notify/announce.h"
#include "warden/service/trouble.h"

#include <sys/param.h>

enum { LOOK_AGAIN_MS = 200, COMPLAINTS = 64 };

struct courier {
    const struct sink *sink;
    struct complaint {
        struct digest place, text;
    } complaints[COMPLAINTS];
    size_t complaint_count;
};

static struct complaint *find_complaint(struct courier *courier, const char *place)
{
    const struct digest wanted = digest_of(str_from(place));
    for (size_t i = 0; i < COMPLAINTS; i++)
        if (str_is(str_from(courier->complaints[i].place.hex), wanted.hex))
            return &courier->complaints[i];
    return NULL;
}

void courier_complain(struct courier *courier, const char *place, const struct error *why)
{
    const struct digest text = digest_of(str_from(why->text));
    struct complaint *known = find_complaint(courier, place);
    if (program_stopping() || (known && str_is(str_from(known->text.hex), text.hex)))
        return;
    known = known ? known : &courier->complaints[courier->complaint_count++ % COMPLAINTS];
    *known = (struct complaint){digest_of(str_from(place)), text};
    (why->kind == ERR_RETRY ? log_warning : log_error)(
        "%s: %s: %s; the messages are kept and tried again", courier->sink->name, place, why->text);
}

void courier_relieved(struct courier *courier, const char *place)
{
    struct complaint *known = find_complaint(courier, place);
    if (!known)
        return;
    *known = (struct complaint){0};
    log_info("%s: %s: working again", courier->sink->name, place);
}

int64_t courier_backoff_ms(int64_t failures)
{
    return MIN(SECOND_MS << MIN(failures, 6), MINUTE_MS);
}

bool courier_rest(struct turn *turn, int64_t retry_after_ms, struct error *err)
{
    return program_stopping() || /* we may have broken the call off ourselves */
           notices_rest(turn->txn, turn->notice,
                        MAX(retry_after_ms, courier_backoff_ms(turn->failures)), err);
}

bool courier_done(struct turn *turn, struct error *err)
{
    return notices_done(turn->txn, turn->notice->sink, (struct str_list){&turn->notice->id, 1},
                        err);
}

static bool enrol(struct txn *txn, struct str sink, struct error *err)
{
    bool is_new = false;
    return notices_enrol(txn, sink, &is_new, err) && (!is_new || announce_backlog(txn, sink, err));
}

bool courier_enrol(const struct service *service, const char *sink, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    return txn_begin(service->store, &txn, err) && enrol(&txn, str_from(sink), err) &&
           txn_commit(&txn, err);
}

static bool keep_house(const struct service *service, const struct sink *sink, bool set_up,
                       struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    const struct str name = str_from(sink->name);
    size_t dropped = 0;
    if (!txn_begin(service->store, &txn, err) ||
        !(set_up ? enrol(&txn, name, err) : notices_retire(&txn, name, &dropped, err)) ||
        (sink->tidy && !sink->tidy(&txn, err)) || !txn_commit(&txn, err))
        return false;
    if (dropped)
        log_warning("%s: no warden has had its settings for a day; dropped %zu unsent messages",
                    sink->name, dropped);
    return true;
}

static bool take_turn(const struct service *service, struct courier *courier, bool *busy,
                      struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct notice *notice = NULL;
    struct turn turn = {.service = service, .courier = courier, .txn = &txn};
    if (!txn_begin(service->store, &txn, err) ||
        !notices_take_turn(&txn, str_from(courier->sink->name), &notice, &turn.failures, err))
        return false;
    turn.notice = notice;
    *busy = notice;
    return !notice || (courier->sink->deliver(&turn, err) && txn_commit(&txn, err));
}

bool courier_run(const struct service *service, const struct sink *sink, bool set_up,
                 struct error *err)
{
    struct courier courier = {.sink = sink};
    struct trouble trouble = {.task = sink->name};
    int64_t chores_time = 0;
    while (!program_stopping()) {
        const bool chores = !set_up || clock_steady() >= chores_time;
        bool busy = false;
        if (chores)
            chores_time = clock_steady() + MINUTE_MS;
        if ((chores && !keep_house(service, sink, set_up, err)) ||
            (set_up && !take_turn(service, &courier, &busy, err))) {
            trouble_wait(&trouble, err);
            continue;
        }
        trouble_over(&trouble);
        if (!busy)
            program_pause(set_up ? LOOK_AGAIN_MS : MINUTE_MS);
    }
    return true;
}
