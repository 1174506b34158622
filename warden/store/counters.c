#include "warden/store/counters.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/trace.h"
#include "warden/store/connection.h"

_Static_assert(COUNTERS_VERDICTS == VERDICT_ALLOW + 1, "a count for each verdict");
_Static_assert(COUNTERS_STATUSES == (int)STATUS_NEW, "a count for each final status");

static atomic_int_fast64_t verdicts[COUNTERS_VERDICTS], results[COUNTERS_STATUSES];
static struct histogram decisions, waits[2];
static void (*tell_of_end)(void *context, struct str id);
static void *listener;

void counters_tell_of_ends(void (*tell)(void *context, struct str id), void *context)
{
    tell_of_end = tell;
    listener = context;
}

void counters_begin(struct txn *txn)
{
    txn->connection->counters = (struct txn_counters){.began_at = clock_monotonic_ms()};
}

void counters_verdict(struct txn *txn, enum verdict verdict)
{
    txn->connection->counters.verdicts[verdict]++;
}

/* The names are copied, since the arena of a request may end before the transaction does. */
static void keep_for_commit(struct txn *txn, const struct request_row *row)
{
    struct txn_counters *counters = &txn->connection->counters;
    struct arena *arena = &txn->arena;
    struct request_row kept = {.status = row->status, .is_stored = row->is_stored};
    struct error err = {0};
    if (arena_copy(arena, row->id, &kept.id, &err) &&
        arena_copy(arena, row->request_id, &kept.request_id, &err) &&
        arena_copy(arena, row->agent, &kept.agent, &err) &&
        arena_copy(arena, row->tool_name, &kept.tool_name, &err) &&
        arena_copy(arena, row->rule, &kept.rule, &err) &&
        (!row->traceparent.len || arena_copy(arena, row->traceparent, &kept.traceparent, &err)) &&
        ARENA_PUSH(arena, counters->answers, counters->answer_count, &err))
        counters->answers[counters->answer_count - 1] = kept;
}

static bool is_logged(const struct request_row *row)
{
    return log_shows_debug() || traceparent_is_sampled(row->traceparent);
}

void counters_answer(struct txn *txn, const struct request_row *row)
{
    if (row->parent.len)
        return;
    if (is_logged(row) || (row->is_stored && status_is_final(row->status)))
        keep_for_commit(txn, row);
    if (!status_is_final(row->status))
        return;
    struct txn_counters *counters = &txn->connection->counters;
    counters->results[row->status]++;
    if (row->created_at && row->created_at != txn->now)
        histogram_add(&counters->waits[row->prompt.len > 0], txn->now - row->created_at, 1);
}

/* Without the reason, which may quote a parameter. */
static void log_answer(const struct request_row *row)
{
    LOG_ABOUT(.id = row->id, .request_id = row->request_id, .agent = row->agent,
              .traceparent = row->traceparent);
    (traceparent_is_sampled(row->traceparent) ? log_info : log_debug)(
        "request %s (%s of %s, tool \"%s\"): %s%s%s", row->id.ptr, row->request_id.ptr,
        row->agent.ptr, row->tool_name.ptr, status_name(row->status),
        row->rule.len ? ", rule " : "", row->rule.ptr);
}

void counters_commit(struct txn *txn)
{
    const struct txn_counters *counters = &txn->connection->counters;
    int64_t decided = 0;
    for (size_t i = 0; i < COUNTERS_VERDICTS; i++) {
        decided += counters->verdicts[i];
        verdicts[i] += counters->verdicts[i];
    }
    if (decided)
        histogram_add(&decisions, clock_monotonic_ms() - counters->began_at, decided);
    for (size_t i = 0; i < COUNTERS_STATUSES; i++)
        results[i] += counters->results[i];
    for (size_t i = 0; i < ARRAY_LEN(waits); i++)
        histogram_merge(&waits[i], &counters->waits[i]);
    for (size_t i = 0; i < counters->answer_count; i++) {
        const struct request_row *row = &counters->answers[i];
        if (tell_of_end && row->is_stored && status_is_final(row->status))
            tell_of_end(listener, row->id);
        if (is_logged(row))
            log_answer(row);
    }
}

void counters_put_metrics(struct buf *out)
{
    struct metric metric =
        metric_begin(out, "counter", "warden_verdicts_total", "verdict", "What the rules said.");
    for (size_t i = 0; i < COUNTERS_VERDICTS; i++)
        metric_put(metric, verdict_name((enum verdict)i), verdicts[i]);

    metric = metric_begin(out, "counter", "warden_results_total", "status", "Final results.");
    for (size_t i = 0; i < COUNTERS_STATUSES; i++)
        metric_put(metric, status_name((enum status)i), results[i]);

    metric = metric_begin(out, "histogram", "warden_decision_seconds", NULL,
                          "From taking a request up to the commit of its verdict.");
    metric_put_histogram(metric, NULL, &decisions);

    metric = metric_begin(out, "histogram", "warden_result_seconds", "waited_for",
                          "From arrival to the final result, of requests that had to wait.");
    metric_put_histogram(metric, "executor", &waits[0]);
    metric_put_histogram(metric, "people", &waits[1]);
}
