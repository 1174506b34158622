#include "warden/recovery/lost_commits.h"
#include "common/kafka_scan.h"
#include "warden/audit/checkpoints.h"
#include "warden/audit/gap.h"
#include "warden/audit/verify_database.h"
#include "warden/store/recovery.h"
#include "warden/store/restore_guard.h"

#include <unistd.h>

enum { TAIL_MESSAGES = 50, WAIT_MS = 5000 };
#define EVIDENCE_BYTES (256 * MIB)

static void note(struct lost_commits *loss, const char *symptom)
{
    snprintf(loss->symptom, sizeof loss->symptom, "%s", symptom);
}

static bool compare_checkpoints(struct txn *txn, struct checkpoint_index *index,
                                struct lost_commits *loss, struct error *err)
{
    int64_t events = 0;
    if (!verify_database_read_gaps(txn, index, err) || !gap_count(txn, index, &events, err))
        return false;
    if (events)
        note(loss, "it lacks events that the checkpoints name");
    return true;
}

bool lost_commits_find_locally(struct txn *txn, const struct installation *installation,
                               struct str_list files, struct lost_commits *loss, struct error *err)
{
    struct verify_report report = {.is_silent = true};
    CLEANUP(checkpoint_index_close) struct checkpoint_index index = {0};
    checkpoint_index_open_for_lengths(&index, installation->keys, &report);
    for (size_t i = 0; i < files.count; i++)
        if (access(files.items[i].ptr, F_OK) == 0 &&
            !checkpoints_read_file(&index, files.items[i].ptr, CHECKPOINTS_NEWEST, err))
            return false;
    bool lacks_ours = false, is_unfinished = false;
    if (!restore_guard_find_loss(txn, &lacks_ours, err) ||
        !recovery_is_under_way(txn, &is_unfinished, err) ||
        !compare_checkpoints(txn, &index, loss, err))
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
    struct checkpoint_index *index;
    struct lost_commits *loss;
};

static bool compare_message(const rd_kafka_message_t *message, void *context, struct error *err)
{
    struct search *search = context;
    const char *topic = rd_kafka_topic_name(message->rkt);
    if (str_is(str_from(topic), search->checkpoints.text))
        return checkpoint_index_take(search->index, kafka_body(message), topic, err);

    CLEANUP(arena_release) struct arena arena = arena_with_limit(EVIDENCE_BYTES);
    struct topic_evidence evidence;
    if (!topic_evidence_read(&arena, search->installation, message, &evidence, err))
        return false;
    if (!evidence.kind || search->loss->symptom[0])
        return true;
    const struct request_name name = {evidence.row.agent, evidence.row.request_id};
    struct request_rows stored = {0};
    if (!requests_get_answers(search->txn, &name, 1, &stored, err))
        return false;
    if (topic_evidence_is_ahead(&evidence, stored.count ? stored.items : NULL))
        snprintf(search->loss->symptom, sizeof search->loss->symptom,
                 "it lacks what %.200s tells of the request %.*s", topic, STR_ARG(name.request_id));
    return true;
}

bool lost_commits_find_on_kafka(struct txn *txn, const struct installation *installation,
                                struct lost_commits *loss, struct error *err)
{
    struct verify_report report = {.is_silent = true};
    CLEANUP(checkpoint_index_close) struct checkpoint_index index = {0};
    checkpoint_index_open_for_lengths(&index, installation->keys, &report);
    struct search search = {txn, installation,
                            kafka_name(installation->config, "checkpoints", STR("")), &index, loss};
    const struct str checkpoints = str_from(search.checkpoints.text);
    struct str_list topics = {&checkpoints, 1};
    const struct kafka_scan scan = {TAIL_MESSAGES, WAIT_MS, compare_message, &search};
    return topic_evidence_sources(&txn->arena, installation, EVIDENCE_JOB | EVIDENCE_RESULT,
                                  &topics, err) &&
           kafka_scan(installation->config, topics, &scan, err) &&
           compare_checkpoints(txn, &index, loss, err);
}
