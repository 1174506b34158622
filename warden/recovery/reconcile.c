#include "warden/recovery/reconcile.h"
#include "common/clock.h"
#include "common/kafka_scan.h"
#include "common/kafka_watermarks.h"
#include "common/program.h"
#include "warden/intake/batch_rows.h"
#include "warden/policy/sensitive.h"
#include "warden/request/agent_state.h"
#include "warden/request/grant.h"
#include "warden/request/state.h"
#include "warden/store/audit.h"
#include "warden/store/recovery.h"

enum { BATCH_MESSAGES = 500, WAIT_MS = 30000, PAUSE_MS = 250 };
#define BATCH_BYTES (2 * MIB)
#define BATCH_ARENA_BYTES (512 * MIB)

struct reconciler {
    struct store *store;
    const struct installation *installation;
    struct reconcile_counts *done;
    rd_kafka_topic_partition_list_t *intake; /* the offsets of that group */

    struct arena arena; /* of the batch */
    struct topic_evidence *batch;
    bool is_taken[BATCH_MESSAGES]; /* a warden has dealt with the message */
    size_t count, bytes;
};

static void release_reconciler(struct reconciler *r)
{
    rd_kafka_topic_partition_list_destroyp(&r->intake);
    arena_release(&r->arena);
}

#define OWN_LIST CLEANUP(rd_kafka_topic_partition_list_destroyp) rd_kafka_topic_partition_list_t *

/* How far wardens have taken these topics. The caller frees *out. */
static bool read_intake_offsets(const struct config *config, struct str_list topics,
                                rd_kafka_topic_partition_list_t **out, struct error *err)
{
    CLEANUP(kafka_consumer_freep) rd_kafka_t *consumer = NULL;
    OWN_LIST offsets = NULL;
    if (!kafka_consumer_new(config, kafka_name(config, "intake", STR("")).text, &consumer, err) ||
        !kafka_scan_partitions(consumer, topics, WAIT_MS, &offsets, err))
        return false;
    rd_kafka_resp_err_t code =
        offsets->cnt ? rd_kafka_committed(consumer, offsets, WAIT_MS) : RD_KAFKA_RESP_ERR_NO_ERROR;
    for (int i = 0; !code && i < offsets->cnt; i++)
        code = offsets->elems[i].err;
    if (code)
        return fail(err, ERR_RETRY, "cannot learn Kafka's offsets: %s", rd_kafka_err2str(code));
    *out = TAKE(offsets);
    return true;
}

static bool is_consumed(const rd_kafka_topic_partition_list_t *offsets,
                        const rd_kafka_message_t *message)
{
    const rd_kafka_topic_partition_t *next = rd_kafka_topic_partition_list_find(
        offsets, rd_kafka_topic_name(message->rkt), message->partition);
    return next && message->offset < next->offset;
}

/* Moves past the outcomes that wait, whose claims are lost. The broker refuses that while a warden
 * runs, so this waits for one that has just ended, and else fails. */
static bool skip_outcomes(const struct config *config, struct error *err)
{
    const struct kafka_name name = kafka_name(config, "outcomes", STR("")); /* topic and group */
    CLEANUP(kafka_consumer_freep) rd_kafka_t *consumer = NULL;
    OWN_LIST ends = NULL;
    if (!kafka_consumer_new(config, name.text, &consumer, err) ||
        !kafka_find_ends(consumer, name.text, WAIT_MS, &ends, err))
        return false;
    const int64_t deadline = clock_monotonic_ms() + WAIT_MS;
    rd_kafka_resp_err_t code = rd_kafka_commit(consumer, ends, false);
    while (code && clock_monotonic_ms() < deadline && program_pause(PAUSE_MS))
        code = rd_kafka_commit(consumer, ends, false);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID)
        return fail(err, ERR_RETRY, "a warden is still in the group %s; stop all wardens first",
                    name.text);
    return !code || fail(err, ERR_RETRY, "cannot move the offsets of the group %s: %s", name.text,
                         rd_kafka_err2str(code));
}

static struct request_name name_of(const struct topic_evidence *evidence)
{
    return (struct request_name){evidence->row.agent, evidence->row.request_id};
}

static bool add_row(struct reconciler *r, struct txn *txn, struct batch_rows *rows,
                    const struct topic_evidence *evidence, struct error *err)
{
    struct request_row *row = batch_rows_add(rows, &evidence->row);
    row->status = STATUS_NEW;
    row->result = STR("");
    row->due_at = txn->now;
    r->done->forgotten++;

    CLEANUP(buf_release) struct buf payload = buf_with_limit(KIB);
    json_open(&payload, NULL, '{');
    json_put_string(&payload, "request_id", row->request_id);
    json_put_text(&payload, "found_in",
                  evidence->kind == EVIDENCE_JOB      ? "jobs"
                  : evidence->kind == EVIDENCE_RESULT ? "results"
                                                      : "requests");
    json_close(&payload, '}');
    return (row->id.len || requests_new_id(txn, &row->id, err)) &&
           (evidence->kind == EVIDENCE_REQUEST ||
            sensitive_find_in_bytes(&txn->arena, r->installation->rules, evidence->message,
                                    &row->sensitive, err)) &&
           request_transition(txn, row, STATUS_CHECKING, err) &&
           audit_add(txn, RECOVERY_EVENT, audit_about(row, audit_shell_actor()), &payload, err);
}

/* The agent has seen what the result brought, so its marks count again. */
static bool adopt_result(struct reconciler *r, struct txn *txn, struct request_row *row,
                         const struct request_row *told, struct error *err)
{
    row->is_being_recovered = true;
    row->result = told->result;
    row->rule = told->rule;
    row->decided_by = told->decided_by;
    row->marks = told->marks;
    r->done->from_kafka++;
    return agent_state_set_marks(txn, row, row->session_id, err) &&
           request_adopt_answer(txn, row, told->status, audit_shell_actor(), err);
}

static bool complete_row(struct reconciler *r, struct txn *txn, struct request_row *row,
                         const struct topic_evidence *evidence, struct error *err)
{
    if (evidence->kind == EVIDENCE_RESULT && topic_evidence_is_ahead(evidence, row))
        return adopt_result(r, txn, row, &evidence->row, err);
    if (row->fingerprint.len || !evidence->row.fingerprint.len)
        return true;
    row->fingerprint = evidence->row.fingerprint;
    return recovery_set_fingerprint(txn, row, err);
}

static bool store_batch(struct reconciler *r, struct error *err)
{
    const struct topic_evidence *batch = r->batch;
    const size_t count = r->count;
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_name names[BATCH_MESSAGES];
    for (size_t i = 0; i < count; i++)
        names[i] = name_of(&batch[i]);
    struct batch_rows rows;
    if (!txn_begin(r->store, &txn, err) || !batch_rows_begin(&txn, count, &rows, err) ||
        !batch_rows_fetch(&rows, names, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (r->is_taken[i] && !batch_rows_get(&rows, names[i]) &&
            !add_row(r, &txn, &rows, &batch[i], err))
            return false;
    if (!requests_insert(&txn, rows.added, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct request_row *row = batch_rows_get(&rows, names[i]);
        if (row && !complete_row(r, &txn, row, &batch[i], err))
            return false;
    }
    return txn_commit(&txn, err);
}

static bool flush(struct reconciler *r, struct error *err)
{
    if (r->count && !store_batch(r, err))
        return false;
    arena_release(&r->arena);
    r->arena = arena_with_limit(BATCH_ARENA_BYTES);
    r->batch = NULL;
    r->count = r->bytes = 0;
    return true;
}

static bool take_message(const rd_kafka_message_t *message, void *context, struct error *err)
{
    struct reconciler *r = context;
    struct topic_evidence evidence;
    if (!topic_evidence_read(&r->arena, r->installation, message, &evidence, err))
        return false;
    if (evidence.kind) {
        if (!ARENA_PUSH(&r->arena, r->batch, r->count, err))
            return false;
        r->batch[r->count - 1] = evidence;
        r->is_taken[r->count - 1] =
            evidence.kind != EVIDENCE_REQUEST || is_consumed(r->intake, message);
    }
    r->bytes += message->len;
    return (r->count < BATCH_MESSAGES && r->bytes < BATCH_BYTES) || flush(r, err);
}

static bool scan_topics(struct reconciler *r, enum evidence_kind kind, struct error *err)
{
    const struct installation *installation = r->installation;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    struct str_list topics = {0};
    const struct kafka_scan scan = {.wait_ms = WAIT_MS, .visit = take_message, .context = r};
    return topic_evidence_sources(&arena, installation, kind, &topics, err) &&
           (kind != EVIDENCE_REQUEST ||
            read_intake_offsets(installation->config, topics, &r->intake, err)) &&
           kafka_scan(installation->config, topics, &scan, err) && flush(r, err);
}

static bool end_some_open(struct reconciler *r, bool *more, struct error *err)
{
    const struct result result = {
        .status = STATUS_UNKNOWN,
        .reason = STR("The warden's database was restored, and has lost what became of this "
                      "request. It may have been carried out; check that before you ask again."),
    };
    CLEANUP(txn_end) struct txn txn = {0};
    struct str_list ids = {0};
    if (!txn_begin(r->store, &txn, err) || !recovery_list_open(&txn, &ids, err))
        return false;
    for (size_t i = 0; i < ids.count; i++) {
        struct request_row *row = NULL;
        if (!requests_get(&txn, ids.items[i], ROW_LOCK, &row, err))
            return false;
        if (!row)
            return fail(err, ERR_INVALID, "an open request has an id that no warden gives");
        row->is_being_recovered = true;
        if (!request_answer(&txn, row, result, audit_shell_actor(), err))
            return false;
        r->done->unknown += !row->parent.len;
    }
    *more = ids.count > 0;
    return txn_commit(&txn, err);
}

static bool begin(struct reconciler *r, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct grants grants = {0};
    if (!txn_begin(r->store, &txn, err) || !recovery_begin(&txn, err) ||
        !grants_list(&txn, NULL, 0, INT64_MAX, &grants, err))
        return false;
    for (size_t i = 0, count = 0; i < grants.count; i++)
        if (!grant_revoke(&txn, (struct grant_choice){.id = grants.items[i].id},
                          audit_shell_actor(), &count, err))
            return false;
    r->done->grants = grants.count;
    return txn_commit(&txn, err);
}

bool reconcile_requests(struct store *store, const struct installation *installation,
                        struct reconcile_counts *out, struct error *err)
{
    CLEANUP(release_reconciler)
    struct reconciler r = {store, installation, out, .arena = arena_with_limit(BATCH_ARENA_BYTES)};
    /* A job has the row's own id, and a result tells least of what was asked: hence this order. */
    if (!skip_outcomes(installation->config, err) || !begin(&r, err) ||
        !scan_topics(&r, EVIDENCE_JOB, err) || !scan_topics(&r, EVIDENCE_REQUEST, err) ||
        !scan_topics(&r, EVIDENCE_RESULT, err))
        return false;
    for (bool more = true; more;)
        if (!end_some_open(&r, &more, err))
            return false;
    return true;
}
