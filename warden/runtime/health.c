#include "warden/runtime/health.h"
#include "common/clock.h"
#include "common/kafka_lag.h"
#include "warden/runtime/quota.h"
#include "warden/store/backlog.h"
#include "warden/store/counters.h"

#include <pthread.h>

enum { FRESH_MS = 1000 };
enum { PART_POSTGRES, PART_KAFKA };

static struct {
    const struct service *service;
    struct health_server *server;
    struct kafka_lag *intake, *outcomes;
    atomic_bool started, rules_are_stale, is_in_group;
    atomic_int failing_batches;
    atomic_size_t waiting_calls;

    /* Anybody may ask for /readyz, so they share one look at Postgres. */
    pthread_mutex_t lock;
    bool has_postgres;
    int64_t stale_at;
} health = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool can_commit(void)
{
    pthread_mutex_lock(&health.lock);
    if (clock_monotonic_ms() >= health.stale_at) {
        struct error ignored = {0}; /* the tasks that need it log why */
        health.has_postgres = txn_probe(health.service->store, &ignored);
        health.stale_at = clock_monotonic_ms() + FRESH_MS;
    }
    const bool reached = health.has_postgres;
    pthread_mutex_unlock(&health.lock);
    return reached;
}

static void examine(void *unused, struct readiness *out)
{
    (void)unused;
    const struct kafka_name topic = kafka_name(health.service->config, "outcomes", STR(""));
    readiness_note(out, "postgres", health.started && can_commit());
    readiness_note(out, "kafka", kafka_lag_reaches(health.outcomes, topic.text));
    /* Where one of those is missing it is the cause, and is named alone. */
    readiness_note(out, "intake",
                   !out->parts[PART_POSTGRES].is_there || !out->parts[PART_KAFKA].is_there ||
                       (health.is_in_group && !health.failing_batches));
}

static void put_backlog(struct buf *out)
{
    struct error ignored = {0};
    CLEANUP(txn_end) struct txn txn = {0};
    struct backlog backlog;
    if (!txn_begin_snapshot(health.service->store, &txn, &ignored) ||
        !backlog_read(&txn, &backlog, &ignored))
        return;
    struct metric metric = metric_begin(out, "gauge", "warden_open_requests", "status",
                                        "Requests of all wardens that have no final result.");
    for (enum status status = STATUS_CHECKING; status <= STATUS_RUNNING; status++)
        metric_put(metric, status_name(status), backlog.stages[status].count);
    metric = metric_begin(out, "gauge", "warden_oldest_open_request_seconds", "status",
                          "How long ago the oldest of them arrived.");
    for (enum status status = STATUS_CHECKING; status <= STATUS_RUNNING; status++)
        metric_put(metric, status_name(status), backlog.stages[status].oldest_ms / SECOND_MS);
    metric = metric_begin(out, "gauge", "warden_outbox_entries", "to",
                          "Messages, or batches of them, that are stored and not yet delivered.");
    metric_put(metric, "kafka", backlog.outbox_messages + backlog.outbox_batches);
    metric_put(metric, "people", backlog.notifications);
    metric_single(out, "gauge", "warden_frozen_agents", backlog.frozen_agents,
                  "Agents that are frozen.");
}

static bool name_request_topics(struct arena *arena, struct str_list *out, struct error *err)
{
    const struct rules *rules = NULL;
    if (!active_rules_borrow(health.service->active_rules, arena, &rules, err))
        return false;
    struct kafka_names topics = {.arena = arena, .config = health.service->config};
    bool ok = kafka_names_add(&topics, "requests", STR(""), err);
    for (size_t i = 0; ok && i < rules_agent_count(rules); i++) {
        const struct agent *agent = rules_agent_at(rules, i);
        ok =
            agent->auth != AGENT_BY_TOPIC || kafka_names_add(&topics, "requests", agent->name, err);
    }
    *out = str_sort(topics.items, topics.count);
    return ok;
}

static void put_lags(struct buf *out)
{
    const struct metric metric = metric_begin(out, "gauge", "warden_lag_messages", "group",
                                              "Messages that the wardens have yet to take.");
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    struct error ignored = {0};
    struct str_list topics = {0};
    int64_t lag = 0;
    if (health.started && name_request_topics(&arena, &topics, &ignored) &&
        kafka_lag(health.intake, topics, &lag))
        metric_put(metric, "intake", lag);
    const struct kafka_name name = kafka_name(health.service->config, "outcomes", STR(""));
    const struct str topic = str_from(name.text);
    if (kafka_lag(health.outcomes, (struct str_list){&topic, 1}, &lag))
        metric_put(metric, "outcomes", lag);
}

/* What cannot be read is left out: a zero would say that all is well. */
static void put_metrics(void *unused, struct buf *out, const struct readiness *readiness)
{
    (void)unused;
    counters_put_metrics(out);
    metric_single(out, "gauge", "warden_rules_stale", health.rules_are_stale,
                  "1 if the last change of the rules was refused, and older ones are in force.");
    metric_single(out, "gauge", "warden_waiting_calls", (int64_t)health.waiting_calls,
                  "Calls over HTTP and MCP that wait for a result.");
    metric_single(out, "gauge", "warden_disk_low", quota_disk_is_low(health.service->quota),
                  "1 if the database's disk is down to its reserve.");
    if (readiness->parts[PART_POSTGRES].is_there)
        put_backlog(out);
    if (readiness->parts[PART_KAFKA].is_there)
        put_lags(out);
}

static const struct monitored monitored = {.examine = examine, .put_metrics = put_metrics};

bool health_open(const struct service *service, struct error *err)
{
    const struct config *config = service->config;
    health.service = service;
    return kafka_lag_new(config, kafka_name(config, "intake", STR("")), &health.intake, err) &&
           kafka_lag_new(config, kafka_name(config, "outcomes", STR("")), &health.outcomes, err) &&
           health_server_start(config, "monitor_listen", monitored, &health.server, err);
}

void health_started(void)
{
    health.started = true;
}

void health_close(void)
{
    health_server_stopp(&health.server);
    kafka_lag_free(health.intake);
    kafka_lag_free(health.outcomes);
}

void health_note_reload(bool worked)
{
    health.rules_are_stale = !worked;
}

void health_note_group(bool is_member)
{
    health.is_in_group = is_member;
}

void health_note_batch(bool is_failing)
{
    health.failing_batches += is_failing ? 1 : -1;
}

void health_note_waiting(size_t calls)
{
    health.waiting_calls = calls;
}

unsigned health_put_readiness(struct buf *out)
{
    return health_server_put_readiness(&monitored, out);
}
