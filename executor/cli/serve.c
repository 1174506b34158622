/* serve - take signed jobs from Kafka, and claim, run and report them. */
#include "common/daemon.h"
#include "common/log.h"
#include "common/program.h"
#include "executor/changes/apply_store.h"
#include "executor/cli/commands.h"
#include "executor/job_metrics.h"
#include "executor/serve/capabilities.h"
#include "executor/serve/health.h"
#include "executor/serve/job_consumer.h"
#include "executor/serve/outcome.h"
#include "executor/staging/hide.h"

#include <pthread.h>

enum { MAX_POOLS = 64, MAX_SLOTS = 1024, DRAIN_LOOK_MS = 50 };

static const char usage[] =
    "usage: warden-executor serve [--config FILE]\n"
    "\n"
    "Takes the jobs of executor.pools from Kafka, claims each at the warden, runs it in a sandbox\n"
    "and reports. Needs the settings kafka, url, executor.key and executor.warden_keys.\n"
    "After SIGTERM, running jobs have drain_time and 5 seconds more to finish.\n"
    "\n"
    "Example: warden-executor serve --config /etc/warden/executor.yaml\n";

struct server {
    struct executor_context executor;
    struct str_list pools;
    size_t slots;
    struct worker_pool *workers;
    struct job_consumer consumers[MAX_POOLS];
};

static bool check_pools(struct str_list pools, struct error *err)
{
    if (pools.count < 1 || pools.count > MAX_POOLS)
        return fail(err, ERR_INVALID, "executor.pools must name 1 to %d pools", MAX_POOLS);
    for (size_t i = 0; i < pools.count; i++) {
        const struct str pool = pools.items[i];
        if (!str_is_name(pool, "_-", 64))
            return fail(err, ERR_INVALID,
                        "executor.pools: \"%.*s\" is not 1 to 64 characters of A-Z a-z 0-9 _ -",
                        STR_ARG(pool));
        if (str_list_has((struct str_list){pools.items, i}, pool))
            return fail(err, ERR_INVALID, "executor.pools names %.*s twice", STR_ARG(pool));
    }
    return true;
}

static bool check_warden(const struct executor_context *executor, struct error *err)
{
    const struct str url = str_from(executor->url);
    if (!str_starts(url, STR("http://")) && !str_starts(url, STR("https://")))
        return fail(err, ERR_INVALID, "the setting url must start with http:// or https://");
    if (!executor->warden_keys.count)
        return fail(err, ERR_INVALID,
                    "set executor.warden_keys to the public key of the warden's signing_key");
    for (size_t i = 0; i < executor->warden_keys.count; i++)
        if (!sign_check_public(executor->warden_keys.items[i], err))
            return fail_context(err, "executor.warden_keys");
    return true;
}

static bool read_settings(struct server *server, const char *path, struct error *err)
{
    struct executor_context *executor = &server->executor;
    if (!config_load(path, &executor->config, err) || !daemon_attach(executor->config, err))
        return false;
    const struct config *config = executor->config;
    const int64_t slots = config_number(config, "executor.jobs");
    if (slots < 1 || slots > MAX_SLOTS)
        return fail(err, ERR_INVALID, "executor.jobs must be from 1 to %d", MAX_SLOTS);
    server->slots = (size_t)slots;
    server->pools = config_list(config, "executor.pools");
    executor->warden_keys = config_list(config, "executor.warden_keys");
    executor->outcomes = kafka_name(config, "outcomes", STR(""));
    const char *brokers = NULL, *key_path = NULL;
    return config_require(config, "kafka", &brokers, err) &&
           config_require(config, "url", &executor->url, err) &&
           config_require(config, "executor.key", &key_path, err) &&
           sign_key_load(key_path, &executor->key, err) && check_warden(executor, err) &&
           check_pools(server->pools, err);
}

static bool server_open(struct server *server, struct error *err)
{
    struct executor_context *executor = &server->executor;
    hide_start_watching();
    if (!runner_new(executor->config, server->slots, &executor->runner, err) ||
        !kafka_repeating_producer_new(executor->config, &executor->producer, err) ||
        !outcome_sender_new(&executor->outcome_sender, err) ||
        !worker_pool_new(server->slots, &server->workers, err))
        return false;
    for (size_t i = 0; i < server->pools.count; i++) {
        server->consumers[i] =
            (struct job_consumer){{executor, server->pools.items[i], NULL}, server->workers};
        if (!offset_tracker_new(&server->consumers[i].source.offsets, err))
            return false;
    }
    struct error why = {0}; /* the broker and the topics may come later */
    if (!kafka_find_topic(executor->producer, executor->outcomes.text, &why))
        log_warning("%s", why.text);
    return true;
}

static void server_close(struct server *server)
{
    struct executor_context *executor = &server->executor;
    worker_pool_free(server->workers);
    outcome_sender_free(executor->outcome_sender);
    for (size_t i = 0; i < MAX_POOLS; i++)
        offset_tracker_free(server->consumers[i].source.offsets);
    kafka_producer_freep(&executor->producer);
    runner_freep(&executor->runner);
    sign_key_wipe(&executor->key);
    config_freep(&executor->config);
}

static void *run_consumer(void *consumer)
{
    struct error err = {0};
    if (!job_consumer_run(consumer, &err)) {
        log_error("%s", err.text);
        program_fail();
    }
    return NULL;
}

static void *tidy_hourly(void *config)
{
    while (program_pause(HOUR_MS))
        apply_store_tidy(config);
    return NULL;
}

static void run_consumers(struct server *server)
{
    pthread_t threads[MAX_POOLS];
    size_t started = 0;
    while (started < server->pools.count &&
           pthread_create(&threads[started], NULL, run_consumer, &server->consumers[started]) == 0)
        started++;
    if (started < server->pools.count) {
        log_error("cannot start a thread for each pool");
        program_fail();
    }
    while (started)
        pthread_join(threads[--started], NULL);
    while (job_metrics.busy_slots && program_pause(DRAIN_LOOK_MS))
        continue;
}

int serve_command(int argc, char **argv)
{
    const char *config_path = command_config_path(usage, argc, argv);
    struct error err = {0};
    CLEANUP(server_close) struct server server = {0};
    CLEANUP(executor_health_closep) struct executor_health *health = NULL;
    if (!read_settings(&server, config_path, &err))
        return options_fail(EXIT_USAGE, &err);
    log_as_server();
    if (!server_open(&server, &err) || !executor_health_open(&server.executor, &health, &err))
        return command_fail(&err);
    daemon_ready();
    program_limit_stop();
    log_info("ready for %zu jobs at a time, as %s", server.slots, server.executor.key.public_text);
    pthread_t announcer, tidier;
    const bool announces =
        pthread_create(&announcer, NULL, capabilities_announce, &server.executor) == 0;
    const bool tidies = pthread_create(&tidier, NULL, tidy_hourly, server.executor.config) == 0;
    run_consumers(&server);
    program_stop();
    if (announces)
        pthread_join(announcer, NULL);
    if (tidies)
        pthread_join(tidier, NULL);
    log_info("stopping");
    return EXIT_DONE;
}
