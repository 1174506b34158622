#include "warden/recovery/loss.h"
#include "common/kafka_scan.h"
#include "warden/audit/checkpoints.h"
#include "warden/audit/gap.h"
#include "warden/audit/verify_database.h"
#include "warden/store/guard.h"
#include "warden/store/recovery.h"

#include <unistd.h>

enum { TAIL_MESSAGES = 50, WAIT_MS = 5000 };
#define TRACE_BYTES (256 * MIB)

static void note(struct loss *loss, const char *sign)
{
    snprintf(loss->sign, sizeof loss->sign, "%s", sign);
}

static bool compare_checkpoints(struct txn *txn, struct checkpoint_index *checkpoint_index,
                                struct loss *loss, struct error *err)
{
    int64_t events = 0;
    if (!verify_database_read_gaps(txn, checkpoint_index, err) ||
        !gap_count(txn, checkpoint_index, &events, err))
        return false;
    if (events)
        note(loss, "it lacks events that the checkpoints name");
    return true;
}

bool loss_find_locally(struct txn *txn, const struct installation *installation,
                       struct str_list files, struct loss *loss, struct error *err)
{
    struct verify_report report = {.is_silent = true};
    CLEANUP(checkpoint_index_close) struct checkpoint_index checkpoint_index = {0};
    checkpoint_index_open_for_lengths(&checkpoint_index, installation->keys, &report);
    for (size_t i = 0; i < files.count; i++)
        if (access(files.items[i].ptr, F_OK) == 0 &&
            !checkpoints_read_file_end(&checkpoint_index, files.items[i].ptr, err))
            return false;
    bool lacks_ours = false, is_unfinished = false;
    if (!guard_find_loss(txn, &lacks_ours, err) ||
        !recovery_is_under_way(txn, &is_unfinished, err) ||
        !compare_checkpoints(txn, &checkpoint_index, loss, err))
        return false;
    if (lacks_ours)
        note(loss, "it lacks events that this warden has written");
    if (is_unfinished)
        note(loss, "its recovery has not finished");
    return true;
}

struct search {
    struct txn *txn;
    const struct installation *installation;
    struct kafka_name checkpoints;
    struct checkpoint_index *checkpoint_index;
    struct loss *loss;
};

static bool compare_message(const rd_kafka_message_t *message, void *context, struct error *err)
{
    struct search *search = context;
    const char *topic = rd_kafka_topic_name(message->rkt);
    if (str_is(str_from(topic), search->checkpoints.text))
        return checkpoint_index_take(search->checkpoint_index, kafka_body(message), topic, err);

    CLEANUP(arena_release) struct arena arena = arena_with_limit(TRACE_BYTES);
    struct trace trace;
    if (!trace_read(&arena, search->installation, message, &trace, err))
        return false;
    if (!trace.kind || search->loss->sign[0])
        return true;
    const struct request_name name = {trace.row.agent, trace.row.request_id};
    struct request_rows stored = {0};
    if (!requests_get_answers(search->txn, &name, 1, &stored, err))
        return false;
    if (trace_is_ahead(&trace, stored.count ? stored.items : NULL))
        snprintf(search->loss->sign, sizeof search->loss->sign,
                 "it lacks what %.200s tells of the request %.*s", topic, STR_ARG(name.request_id));
    return true;
}

bool loss_find_on_kafka(struct txn *txn, const struct installation *installation, struct loss *loss,
                        struct error *err)
{
    struct verify_report report = {.is_silent = true};
    CLEANUP(checkpoint_index_close) struct checkpoint_index checkpoint_index = {0};
    checkpoint_index_open_for_lengths(&checkpoint_index, installation->keys, &report);
    struct search search = {txn, installation,
                            kafka_name(installation->config, "checkpoints", STR("")),
                            &checkpoint_index, loss};
    const struct str checkpoints = str_from(search.checkpoints.text);
    struct str_list topics = {&checkpoints, 1};
    const struct kafka_scan scan = {TAIL_MESSAGES, WAIT_MS, compare_message, &search};
    return trace_name_topics(&txn->arena, installation, TRACE_JOB | TRACE_RESULT, &topics, err) &&
           kafka_scan(installation->config, topics, &scan, err) &&
           compare_checkpoints(txn, &checkpoint_index, loss, err);
}
