#include "warden/intake/consumer_loop.h"
#include "common/clock.h"
#include "common/program.h"
#include "warden/intake/batch_pipeline.h"
#include "warden/intake/read_ahead.h"
#include "warden/runtime/health.h"
#include "warden/runtime/quota.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

enum { LOOK_AT_RULES_MS = 200, POLL_MS = 200 };
/* A message may have to wait for one run and be part of the next, so they are sized to this. */
enum { RUN_MS = 100 };
#define SMALLEST_ROOM (256 * KIB)
/* A larger run is stored by another thread, while this one goes on reading. Else a backlog would
 * fill librdkafka's queue, which then fetches nothing for up to a second. */
#define SMALL_RUN (64 * KIB)
/* Then we stop polling: a member that cannot do its work has to lose its partitions. */
enum { STUCK_MS = 1000 };

struct loop {
    struct consumer_context context;
    struct read_ahead *ahead;
    struct kafka_name shared_topic;
    struct arena rules_arena;
    const struct rules *rules;
    size_t room; /* the cost of a run that takes RUN_MS */

    struct read_ahead_run run;
    int64_t began, took;
    bool is_stored;
    bool has_thread;
    pthread_t thread;
    atomic_bool has_ended;
};

static struct str name_sender(void *argument, const rd_kafka_message_t *record)
{
    const struct loop *loop = argument;
    const struct consumer_spec *spec = loop->context.spec;
    return spec->sender ? spec->sender(loop->rules, record, str_from(loop->shared_topic.text))
                        : str_from(rd_kafka_topic_name(record->rkt));
}

static void store_run(struct loop *loop)
{
    loop->is_stored = consumer_store(&loop->context, loop->run.records, loop->run.count);
    loop->took = clock_monotonic_ms() - loop->began;
}

static void *store_run_and_tell(void *argument)
{
    struct loop *loop = argument;
    store_run(loop);
    loop->has_ended = true;
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(read_ahead_consumer(loop->ahead));
    rd_kafka_queue_yield(queue);
    rd_kafka_queue_destroy(queue);
    return NULL;
}

static void end_run(void *argument)
{
    struct loop *loop = argument;
    if (!loop->run.count)
        return;
    if (TAKE_LEAVING(loop->has_thread, false))
        pthread_join(loop->thread, NULL);
    if (loop->run.cost > SMALL_RUN) {
        const size_t fits = loop->run.cost * RUN_MS / (size_t)(loop->took + 1);
        loop->room = MAX(MIN(fits, PIPELINE_BYTES), SMALLEST_ROOM);
    }
    loop->run = (struct read_ahead_run){0};
    read_ahead_end_run(loop->ahead, loop->is_stored);
}

static bool take_run(struct loop *loop, struct error *err)
{
    if (!read_ahead_fill(loop->ahead, read_ahead_waiting(loop->ahead) ? 0 : POLL_MS, err))
        return false;
    const bool is_slowed =
        loop->context.spec->takes_requests && quota_disk_is_low(loop->context.service->quota);
    loop->run = read_ahead_take(loop->ahead, loop->room, is_slowed ? 1 : SIZE_MAX);
    if (!loop->run.count) {
        loop->room = SMALLEST_ROOM; /* the next backlog may be of slower requests */
        return true;
    }
    loop->began = clock_monotonic_ms();
    loop->has_ended = false;
    loop->has_thread = loop->run.cost > SMALL_RUN &&
                       pthread_create(&loop->thread, NULL, store_run_and_tell, loop) == 0;
    if (!loop->has_thread)
        store_run(loop);
    bool ok = true;
    while (ok && loop->has_thread && !loop->has_ended &&
           clock_monotonic_ms() < loop->began + STUCK_MS)
        ok = read_ahead_fill(loop->ahead, RUN_MS, err);
    end_run(loop);
    for (int64_t left;
         ok && is_slowed && (left = loop->began + QUOTA_SLOW_MS - clock_monotonic_ms()) > 0;)
        ok = read_ahead_fill(loop->ahead, (int)left, err);
    return ok;
}

static bool follow_rules(struct loop *loop, struct subscription *subscription, struct error *err)
{
    arena_release(&loop->rules_arena);
    if (!active_rules_borrow(loop->context.service->active_rules, &loop->rules_arena, &loop->rules,
                             err) ||
        !subscription_follow(subscription, loop->rules, err))
        return false;
    if (loop->context.spec->takes_requests)
        health_note_group(read_ahead_is_reading(loop->ahead));
    return true;
}

static void release_loop(struct loop *loop)
{
    read_ahead_freep(&loop->ahead);
    freep(&loop->context.pipeline);
    arena_release(&loop->rules_arena);
}

bool consumer_loop_run(const struct consumer_spec *spec, const struct service *service,
                       struct error *err)
{
    const struct config *config = service->config;
    _Atomic int64_t careful_until = 0;
    CLEANUP(release_loop)
    struct loop loop = {.context = {spec, service, .careful_until = &careful_until},
                        .shared_topic = kafka_name(config, "requests", STR("")),
                        .rules_arena = arena_with_limit(KIB),
                        .room = SMALLEST_ROOM};
    const struct read_ahead_owner owner = {&loop, name_sender, end_run};
    if (!pipeline_new(&loop.context.pipeline, err) ||
        !read_ahead_new(config, kafka_name(config, spec->group, STR("")).text, owner, &loop.ahead,
                        err))
        return false;
    CLEANUP(subscription_release)
    struct subscription subscription = {config, read_ahead_consumer(loop.ahead),
                                        .name_topics = spec->name_topics};
    for (int64_t next_look = 0; !program_stopping();) {
        if (clock_monotonic_ms() >= next_look) {
            if (!follow_rules(&loop, &subscription, err))
                return false;
            next_look = clock_monotonic_ms() + LOOK_AT_RULES_MS;
        }
        if (!take_run(&loop, err))
            return false;
    }
    return true;
}
