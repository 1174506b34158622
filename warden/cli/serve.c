/* warden serve - start the threads of a warden, and wait for its stop. */
#include "common/daemon.h"
#include "common/kafka.h"
#include "common/log.h"
#include "common/outbound_proxy.h"
#include "common/program.h"
#include "warden/audit/checkpoint_signer.h"
#include "warden/audit/publisher.h"
#include "warden/audit/retention.h"
#include "warden/audit/summarizer.h"
#include "warden/cli/args.h"
#include "warden/cli/commands.h"
#include "warden/dispatch/lease_reaper.h"
#include "warden/dispatch/outcomes.h"
#include "warden/intake/consumer_loop.h"
#include "warden/intake/http_intake.h"
#include "warden/intake/kafka_intake.h"
#include "warden/intake/long_poll.h"
#include "warden/notify/alert_webhook.h"
#include "warden/notify/mailer.h"
#include "warden/notify/request_webhook.h"
#include "warden/notify/sinks.h"
#include "warden/notify/slack/slack.h"
#include "warden/oidc/settings.h"
#include "warden/runtime/backoff.h"
#include "warden/runtime/health.h"
#include "warden/runtime/quota.h"
#include "warden/server/housekeeping.h"
#include "warden/server/outbox_relay.h"
#include "warden/server/restore_check.h"
#include "warden/server/rules_loader.h"
#include "warden/server/sweeper.h"
#include "warden/store/roles.h"
#include "warden/web/web.h"

#include <pthread.h>

static const char usage[] =
    "usage: warden serve [--config FILE] [--check] [--dev]\n\n"
    "Judges the requests on Kafka, serves the approval pages and hands jobs to executors.\n"
    "A changed rule file or SIGHUP reloads the rules. SIGTERM stops it.\n\n"
    "  --config FILE  the settings; WARDEN_* variables override them\n"
    "  --check        only read the settings, the rules and the files that they name, and exit\n"
    "  --dev          accept agents with `auth: topic` although no ACLs protect their topics\n"
    "\n"
    "Example: warden serve --config /etc/warden/warden.yaml\n";

static bool run_intake(const struct service *service, struct error *err)
{
    return consumer_loop_run(&kafka_intake_consumer, service, err);
}

static bool run_outcomes(const struct service *service, struct error *err)
{
    return consumer_loop_run(&outcomes_consumer, service, err);
}

static bool (*const tasks[])(const struct service *, struct error *) = {
    run_intake,          run_outcomes,   outbox_relay_run,  sweeper_run,
    lease_reaper_run,    slack_send_run, slack_socket_run,  alert_webhook_run,
    request_webhook_run, mailer_run,     long_poll_run,     checkpoint_signer_run,
    publisher_run,       summarizer_run, restore_check_run, housekeeping_run,
    retention_run,
};

struct worker {
    pthread_t thread;
    size_t task;
    const struct service *service;
};

/* A warden that has lost one of its tasks must not look alive. */
static void *run_task(void *argument)
{
    const struct worker *worker = argument;
    struct error err = {0};
    if (!tasks[worker->task](worker->service, &err)) {
        if (!program_stopping())
            log_error("%s", err.text);
        program_fail();
    }
    return NULL;
}

static bool check_role(struct store *store, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    bool may_rewrite = false;
    if (!txn_begin(store, &txn, err) || !roles_may_rewrite(&txn, &may_rewrite, err))
        return false;
    if (may_rewrite)
        log_warning("the role in `postgres` can change the audit trail; `warden migrate` with the "
                    "setting `postgres_owner` sets up one that cannot");
    return true;
}

static bool open_database(struct service *service, struct rules_loader *loader, struct error *err)
{
    return (service->store || store_open(service->config, STORE_SERVE, &service->store, err)) &&
           restore_check_first(service, loader->first, err) && check_role(service->store, err) &&
           retention_check(service, err) && sinks_enrol(service, err) &&
           active_rules_replace(service->active_rules, service->store, &loader->first, err);
}

/* Also true if the program is stopped meanwhile. */
static bool await_database(struct service *service, struct rules_loader *loader, struct error *err)
{
    struct backoff backoff = {.task = "starting"};
    while (!program_stopping() && !open_database(service, loader, err)) {
        if (err->kind != ERR_RETRY)
            return false;
        backoff_wait(&backoff, err);
    }
    return true;
}

static bool serve(const struct service *service, const struct rules_loader *loader,
                  struct error *err)
{
    restore_check_enforce(service);
    health_started();
    CLEANUP(web_stopp) struct web *web = NULL;
    if (!web_start(service, &web, err))
        return false;

    struct worker workers[ARRAY_LEN(tasks)];
    size_t started = 0;
    for (; started < ARRAY_LEN(tasks); started++) {
        workers[started] = (struct worker){.task = started, .service = service};
        if (pthread_create(&workers[started].thread, NULL, run_task, &workers[started]) != 0)
            break;
    }
    if (started == ARRAY_LEN(tasks)) {
        daemon_ready();
        rules_loader_follow(loader, service);
    }
    program_stop();
    for (size_t i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    return started == ARRAY_LEN(tasks) || fail(err, ERR_RETRY, "cannot start a thread");
}

static void release_service(struct service *service)
{
    http_intake_stop(service->http_intake);
    health_close();
    store_free(service->store);
    active_rules_free(service->active_rules);
    long_poll_free(service->long_poll);
    quota_free(service->quota);
    checkpoint_signer_free(service->signer);
    sign_key_wipe(&service->key);
}

int cmd_serve(int argc, char **argv)
{
    bool dev = false, check = false;
    const struct option_spec own[] = {{"dev", .given = &dev}, {"check", .given = &check}, {0}};
    const struct args args = args_parse(usage, own, 0, 0, argc, argv);

    CLEANUP(rules_loader_release) struct rules_loader loader = rules_loader_new(dev);
    program_catch_stop();
    log_as_server();
    program_limit_stop();

    struct error err = {0};
    CLEANUP(config_freep) struct config *config = NULL;
    if (!config_load(args.config_path, &config, &err) || !daemon_attach(config, &err) ||
        !outbound_proxy_start(config, &err))
        return options_fail(EXIT_USAGE, &err);
    CLEANUP(release_service) struct service service = {.config = config};
    CLEANUP(arena_release) struct arena sinks = arena_with_limit(16 * MIB); /* goes first */
    const char *required = NULL;
    if (!active_rules_new(&service.active_rules, &err) ||
        !rules_loader_load_first(&loader, config, &err) || !kafka_check_settings(config, &err) ||
        !config_require(config, "signing_key", &required, &err) ||
        !sign_key_load(required, &service.key, &err) || !quota_new(config, &service.quota, &err) ||
        !(check ? web_check_settings(config, &err) : health_open(&service, &err)) ||
        !checkpoint_signer_new(config, &service.signer, &err) ||
        !oidc_settings_load(&sinks, config, &service.oidc, &err) ||
        !sinks_load(&sinks, &service, &err))
        return options_fail(EXIT_USAGE, &err);
    sinks_warn_of_groups(&service, loader.first);
    if (check)
        return EXIT_DONE;

    if (!await_database(&service, &loader, &err) || !long_poll_new(&service.long_poll, &err) ||
        !http_intake_start(&service, &service.http_intake, &err) ||
        (!program_stopping() && !serve(&service, &loader, &err)))
        return options_fail(EXIT_NOT_DONE, &err);
    if (service.store)
        checkpoint_signer_finish(&service);
    log_info("stopped");
    return EXIT_DONE;
}
