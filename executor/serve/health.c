#include "executor/serve/health.h"
#include "common/health_server.h"
#include "common/kafka_lag.h"
#include "executor/job_metrics.h"

#include <stdlib.h>

enum { ASK_MS = 2000 };
enum { PART_KAFKA, PART_WARDEN };

struct executor_health {
    const struct executor_context *executor;
    struct health_server *server;
    struct str_list pools;
    struct kafka_lag *lags[]; /* one for each pool */
};

static bool reaches_warden(const struct executor_context *executor)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct http_reply reply = {0};
    struct error ignored = {0};
    return executor_context_get(executor, "/healthz", ASK_MS, &arena, &reply, &ignored) &&
           reply.status == 200;
}

static void examine(void *context, struct readiness *out)
{
    const struct executor_health *health = context;
    bool has_kafka = true;
    for (size_t i = 0; has_kafka && i < health->pools.count; i++)
        has_kafka = kafka_lag_reaches(
            health->lags[i],
            kafka_name(health->executor->config, "jobs", health->pools.items[i]).text);
    readiness_note(out, "kafka", has_kafka);
    readiness_note(out, "warden", reaches_warden(health->executor));
}

static void put_lags(const struct executor_health *health, struct buf *out)
{
    const struct metric metric = metric_begin(out, "gauge", "warden_executor_lag_messages", "pool",
                                              "Jobs from the oldest that nobody has claimed on.");
    for (size_t i = 0; i < health->pools.count; i++) {
        const struct str pool = health->pools.items[i];
        const struct kafka_name name = kafka_name(health->executor->config, "jobs", pool);
        const struct str topic = str_from(name.text);
        int64_t lag = 0;
        if (kafka_lag(health->lags[i], (struct str_list){&topic, 1}, &lag))
            metric_put(metric, topic.ptr + topic.len - pool.len, lag);
    }
}

static void put_jobs(const struct config *config, struct buf *out)
{
    metric_single(out, "gauge", "warden_executor_slots", config_number(config, "executor.jobs"),
                  "How many jobs it can run at once.");
    metric_single(out, "gauge", "warden_executor_busy_slots", job_metrics.busy_slots,
                  "How many it has in hand.");
    metric_single(out, "gauge", "warden_executor_waiting_jobs", job_metrics.waiting_jobs,
                  "Jobs that it has read, and that wait for a slot.");
    struct metric metric = metric_begin(out, "counter", "warden_executor_claims_total", "claim",
                                        "Jobs that it asked the warden for.");
    metric_put(metric, "won", job_metrics.claims_won);
    metric_put(metric, "lost", job_metrics.claims_lost);
    metric_put(metric, "unsettled", job_metrics.claims_unsettled);
    metric_single(out, "counter", "warden_executor_dropped_messages_total",
                  job_metrics.messages_dropped,
                  "Messages on a jobs topic that were no signed job.");
    metric_single(out, "counter", "warden_executor_lost_outcomes_total", job_metrics.outcomes_lost,
                  "Outcomes that could not be written to Kafka.");
    metric = metric_begin(out, "histogram", "warden_executor_job_seconds", NULL,
                          "From the claim to the end of a job.");
    metric_put_histogram(metric, NULL, &job_metrics.jobs);
}

static void put_sandboxes(struct buf *out)
{
    metric_single(out, "gauge", "warden_executor_spare_sandboxes", job_metrics.spares,
                  "Sandboxes that are built ahead, or being built.");
    struct metric metric = metric_begin(out, "counter", "warden_executor_sandboxes_total", "built",
                                        "Sandboxes that were taken.");
    metric_put(metric, "ahead", job_metrics.started_ahead);
    metric_put(metric, "on_demand", job_metrics.started_cold);
    metric = metric_begin(out, "histogram", "warden_executor_sandbox_wait_seconds", NULL,
                          "How long it took to get one.");
    metric_put_histogram(metric, NULL, &job_metrics.sandbox_waits);
}

static void put_metrics(void *context, struct buf *out, const struct readiness *readiness)
{
    const struct executor_health *health = context;
    put_jobs(health->executor->config, out);
    put_sandboxes(out);
    if (readiness->parts[PART_KAFKA].is_there)
        put_lags(health, out);
}

bool executor_health_open(const struct executor_context *executor, struct executor_health **out,
                          struct error *err)
{
    const struct config *config = executor->config;
    const struct str_list pools = config_list(config, "executor.pools");
    CLEANUP(executor_health_closep)
    struct executor_health *health = calloc(1, sizeof *health + pools.count * sizeof(void *));
    if (!health)
        return fail(err, ERR_RETRY, "out of memory");
    health->executor = executor;
    health->pools = pools;
    for (size_t i = 0; i < pools.count; i++)
        if (!kafka_lag_new(config, kafka_name(config, "executors", pools.items[i]),
                           &health->lags[i], err))
            return false;
    if (!health_server_start(config, "executor.monitor_listen",
                             (struct monitored){health, examine, put_metrics}, &health->server,
                             err))
        return false;
    *out = TAKE(health);
    return true;
}

void executor_health_close(struct executor_health *health)
{
    health_server_stopp(&health->server);
    for (size_t i = 0; i < health->pools.count; i++)
        kafka_lag_free(health->lags[i]);
    free(health);
}
