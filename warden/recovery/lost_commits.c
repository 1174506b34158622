#include "warden/recovery/lost_commits.h"
#include "common/kafka_scan.h"
#include "warden/audit/checkpoints.h"
#include "warden/audit/gap.h"
#include "warden/audit/verify_database.h"
#include "warden/intake/batch_rows.h"
#include "warden/store/recovery.h"
#include "warden/store/restore_guard.h"

#include <unistd.h>

enum { TAIL_MESSAGES = 50, QUERY_MESSAGES = 200, WAIT_MS = 5000 };
#define QUERY_BYTES (16 * MIB)
#define EVIDENCE_BYTES (QUERY_BYTES + 256 * MIB)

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

    /* What has been read, and is still to be held against the database. */
    struct arena arena;
    struct topic_evidence found[QUERY_MESSAGES];
    struct request_name names[QUERY_MESSAGES];
    struct str topics[QUERY_MESSAGES];
    size_t count;
};

static void release_search(void *object)
{
    struct search *search = object;
    arena_release(&search->arena);
}

static bool compare_found(struct search *search, struct error *err)
{
    struct batch_rows stored;
    const size_t count = TAKE_LEAVING(search->count, 0);
    if (count && (!batch_rows_begin(search->txn, count, &stored, err) ||
                  !batch_rows_fetch(&stored, search->names, count, err)))
        return false;
    for (size_t i = 0; i < count && !search->loss->symptom[0]; i++)
        if (topic_evidence_is_ahead(&search->found[i], batch_rows_get(&stored, search->names[i])))
            snprintf(search->loss->symptom, sizeof search->loss->symptom,
                     "it lacks what %.200s tells of the request %.*s", search->topics[i].ptr,
                     STR_ARG(search->names[i].request_id));
    arena_release(&search->arena);
    return true;
}

static bool compare_message(const rd_kafka_message_t *message, void *context, struct error *err)
{
    struct search *search = context;
    const char *topic = rd_kafka_topic_name(message->rkt);
    if (str_is(str_from(topic), search->checkpoints.text))
        return checkpoint_index_take(search->index, kafka_body(message), topic, err);

    const size_t i = search->count;
    struct topic_evidence *evidence = &search->found[i];
    if (!topic_evidence_read(&search->arena, search->installation, message, evidence, err) ||
        !arena_copy(&search->arena, str_from(topic), &search->topics[i], err))
        return false;
    search->names[i] = (struct request_name){evidence->row.agent, evidence->row.request_id};
    search->count += evidence->kind != 0;
    return (search->count < QUERY_MESSAGES && search->arena.used < QUERY_BYTES) ||
           compare_found(search, err);
}

bool lost_commits_find_on_kafka(struct txn *txn, const struct installation *installation,
                                struct lost_commits *loss, struct error *err)
{
    struct verify_report report = {.is_silent = true};
    CLEANUP(checkpoint_index_close) struct checkpoint_index index = {0};
    checkpoint_index_open_for_lengths(&index, installation->keys, &report);
    struct search *search = ARENA_NEW(&txn->arena, struct search, 1, err);
    if (!search || !arena_own(&txn->arena, release_search, search, err))
        return false;
    search->txn = txn;
    search->installation = installation;
    search->checkpoints = kafka_name(installation->config, "checkpoints", STR(""));
    search->index = &index;
    search->loss = loss;
    search->arena = arena_with_limit(EVIDENCE_BYTES);
    const struct str checkpoints = str_from(search->checkpoints.text);
    struct str_list topics = {&checkpoints, 1};
    const struct kafka_scan scan = {TAIL_MESSAGES, WAIT_MS, compare_message, search};
    return topic_evidence_sources(&txn->arena, installation, EVIDENCE_JOB | EVIDENCE_RESULT,
                                  &topics, err) &&
           kafka_scan(installation->config, topics, &scan, err) && compare_found(search, err) &&
           compare_checkpoints(txn, &index, loss, err);
}
