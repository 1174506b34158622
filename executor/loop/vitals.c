#include "executor/loop/vitals.h"
#include "common/kafka_gauge.h"
#include "common/monitor.h"
#include "executor/meters.h"

#include <stdlib.h>

enum { ASK_MS = 2000 };
enum { PART_KAFKA, PART_WARDEN };

struct executor_vitals {
    const struct station *station;
    struct monitor *monitor;
    struct str_list pools;
    struct kafka_gauge *gauges[]; /* one for each pool */
};

static bool reaches_warden(const struct station *station)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct http_reply reply = {0};
    struct error ignored = {0};
    return station_get(station, "/healthz", ASK_MS, &arena, &reply, &ignored) &&
           reply.status == 200;
}

static void examine(void *context, struct readiness *out)
{
    const struct executor_vitals *vitals = context;
    bool has_kafka = true;
    for (size_t i = 0; has_kafka && i < vitals->pools.count; i++)
        has_kafka = kafka_gauge_reaches(
            vitals->gauges[i],
            kafka_name(vitals->station->config, "jobs", vitals->pools.items[i]).text);
    readiness_note(out, "kafka", has_kafka);
    readiness_note(out, "warden", reaches_warden(vitals->station));
}

static void put_lags(const struct executor_vitals *vitals, struct buf *out)
{
    const struct metric metric = metric_begin(out, "gauge", "warden_executor_lag_messages", "pool",
                                              "Jobs that no executor of the pool has taken yet.");
    for (size_t i = 0; i < vitals->pools.count; i++) {
        const struct str pool = vitals->pools.items[i];
        const struct kafka_name name = kafka_name(vitals->station->config, "jobs", pool);
        const struct str topic = str_from(name.text);
        int64_t lag = 0;
        if (kafka_gauge_lag(vitals->gauges[i], (struct str_list){&topic, 1}, &lag))
            metric_put(metric, topic.ptr + topic.len - pool.len, lag);
    }
}

static void put_jobs(const struct config *config, struct buf *out)
{
    metric_single(out, "gauge", "warden_executor_slots", config_number(config, "executor.jobs"),
                  "How many jobs it can run at once.");
    metric_single(out, "gauge", "warden_executor_busy_slots", meters.busy_slots,
                  "How many it has in hand.");
    struct metric metric = metric_begin(out, "counter", "warden_executor_claims_total", "claim",
                                        "Jobs that it asked the warden for.");
    metric_put(metric, "won", meters.claims_won);
    metric_put(metric, "lost", meters.claims_lost);
    metric_put(metric, "unsettled", meters.claims_unsettled);
    metric_single(out, "counter", "warden_executor_dropped_messages_total", meters.messages_dropped,
                  "Messages on a jobs topic that were no signed job.");
    metric_single(out, "counter", "warden_executor_lost_outcomes_total", meters.outcomes_lost,
                  "Outcomes that could not be written to Kafka.");
    metric = metric_begin(out, "histogram", "warden_executor_job_seconds", NULL,
                          "From the claim to the end of a job.");
    metric_put_histogram(metric, NULL, &meters.jobs);
}

static void put_sandboxes(struct buf *out)
{
    metric_single(out, "gauge", "warden_executor_spare_sandboxes", meters.spares,
                  "Sandboxes that are built ahead, or being built.");
    struct metric metric = metric_begin(out, "counter", "warden_executor_sandboxes_total", "built",
                                        "Sandboxes that were taken.");
    metric_put(metric, "ahead", meters.started_ahead);
    metric_put(metric, "on_demand", meters.started_cold);
    metric = metric_begin(out, "histogram", "warden_executor_sandbox_wait_seconds", NULL,
                          "How long it took to get one.");
    metric_put_histogram(metric, NULL, &meters.sandbox_waits);
}

static void put_metrics(void *context, struct buf *out, const struct readiness *readiness)
{
    const struct executor_vitals *vitals = context;
    put_jobs(vitals->station->config, out);
    put_sandboxes(out);
    if (readiness->parts[PART_KAFKA].is_there)
        put_lags(vitals, out);
}

bool executor_vitals_open(const struct station *station, struct executor_vitals **out,
                          struct error *err)
{
    const struct config *config = station->config;
    const struct str_list pools = config_list(config, "executor.pools");
    CLEANUP(executor_vitals_closep)
    struct executor_vitals *vitals = calloc(1, sizeof *vitals + pools.count * sizeof(void *));
    if (!vitals)
        return fail(err, ERR_RETRY, "out of memory");
    vitals->station = station;
    vitals->pools = pools;
    for (size_t i = 0; i < pools.count; i++)
        if (!kafka_gauge_new(config, kafka_name(config, "executors", pools.items[i]),
                             &vitals->gauges[i], err))
            return false;
    if (!monitor_start(config, "executor.monitor_listen",
                       (struct monitored){vitals, examine, put_metrics}, &vitals->monitor, err))
        return false;
    *out = TAKE(vitals);
    return true;
}

void executor_vitals_close(struct executor_vitals *vitals)
{
    monitor_stopp(&vitals->monitor);
    for (size_t i = 0; i < vitals->pools.count; i++)
        kafka_gauge_free(vitals->gauges[i]);
    free(vitals);
}
