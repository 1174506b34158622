#include "warden/server/restore_check.h"
#include "common/clock.h"
#include "common/kafka_lag.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/audit/checkpoints.h"
#include "warden/recovery/lost_commits.h"
#include "warden/store/restore_guard.h"

#include <stdatomic.h>

/* Transactions wait for a check, so one that keeps failing is not tried often. */
enum { PAUSE_MS = 250, SERVING_PAUSE_MS = 30000 };

static struct {
    const struct service *service;
    const struct rules *first_rules;
    atomic_bool has_passed;   /* once, with Kafka */
    atomic_bool kafka_failed; /* it is not asked until restore_check_run() sees it again */
    struct error kafka_error;
    struct lost_commits loss;
} state;

static bool find_loss(struct txn *txn, struct error *err)
{
    const struct service *service = state.service;
    struct installation installation = {service->config, state.first_rules, {0}};
    const struct str file = str_from(config_text(service->config, "checkpoint_file"));
    if ((!installation.rules &&
         !active_rules_borrow(service->active_rules, &txn->arena, &installation.rules, err)) ||
        !checkpoints_list_keys(&txn->arena, service->config, &service->key, &installation.keys,
                               err))
        return false;
    /* Kafka comes first: if the database was to blame for its failure, the rest fails too. */
    const bool is_asked = !state.kafka_failed;
    const bool is_read =
        is_asked && lost_commits_find_on_kafka(txn, &installation, &state.loss, &state.kafka_error);
    if (!lost_commits_find_locally(txn, &installation, (struct str_list){&file, file.len > 0},
                                   &state.loss, err))
        return false;
    if (is_read) {
        state.has_passed = true;
    } else if (is_asked) {
        log_warning("checking the database against Kafka: %s. If Kafka is up, `warden topics "
                    "--apply-acls` gives wardens the right to read it",
                    state.kafka_error.text);
        state.kafka_failed = true;
    }
    return true;
}

static bool refuse(enum error_kind kind, struct error *err)
{
    return fail(err, kind,
                "the database was restored, or has lost commits: %s. Stop all wardens and run "
                "`warden recover`",
                state.loss.symptom);
}

/* Every error is ERR_RETRY, since it is no fault of whatever the transaction was to store. */
static bool check(struct txn *txn, struct error *err)
{
    if (state.loss.symptom[0])
        return fail(err, ERR_RETRY, "the database has lost commits");
    if (!find_loss(txn, err) && !state.loss.symptom[0])
        return fail(err, ERR_RETRY, "%s", err->text);
    if (state.loss.symptom[0]) {
        refuse(ERR_RETRY, err);
        if (!state.first_rules) {
            log_error("%s", err->text);
            program_fail();
        }
        return false;
    }
    return state.has_passed ||
           fail(err, ERR_RETRY, "the database has not been checked against Kafka yet: %s",
                state.kafka_error.text);
}

bool restore_check_first(const struct service *service, const struct rules *rules,
                         struct error *err)
{
    state.service = service;
    state.first_rules = rules;
    restore_guard_set(service->store, check);
    CLEANUP(txn_end) struct txn txn = {0};
    const bool passed = txn_begin(service->store, &txn, err);
    restore_guard_set(service->store, NULL);
    state.first_rules = NULL;
    return state.loss.symptom[0] ? refuse(ERR_INVALID, err) : passed || state.kafka_failed;
}

void restore_check_enforce(const struct service *service)
{
    restore_guard_set(service->store, check);
}

bool restore_check_run(const struct service *service, struct error *err)
{
    const struct kafka_name outcomes = kafka_name(service->config, "outcomes", STR(""));
    struct kafka_lag *lag = NULL;
    if (!kafka_lag_new(service->config, outcomes, &lag, err))
        return false;
    for (int64_t next_time = 0; program_pause(PAUSE_MS);) {
        if (!state.kafka_failed || clock_monotonic_ms() < next_time ||
            !kafka_lag_reaches(lag, outcomes.text))
            continue;
        next_time = clock_monotonic_ms() + (state.has_passed ? SERVING_PAUSE_MS : 0);
        state.kafka_failed = false;
        restore_guard_doubt(service->store);
    }
    kafka_lag_free(lag);
    return true;
}
