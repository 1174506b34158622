#include "warden/recovery/settle.h"
#include "common/kafka_scan.h"
#include "warden/intake/batch_rows.h"
#include "warden/policy/sensitive.h"
#include "warden/recovery/offsets.h"
#include "warden/request/grant.h"
#include "warden/request/state.h"
#include "warden/store/audit.h"
#include "warden/store/recovery.h"
#include "warden/store/rule_state.h"

enum { BATCH_TRACES = 500, WAIT_MS = 30000 };
#define BATCH_BYTES (2 * MIB)
#define BATCH_ARENA_BYTES (512 * MIB)

struct settling {
    struct store *store;
    const struct installation *installation;
    struct settlement *done;
    rd_kafka_topic_partition_list_t *intake; /* the offsets of that group */

    struct arena arena; /* of the batch */
    struct trace *traces;
    bool is_taken[BATCH_TRACES]; /* a warden has dealt with the message */
    size_t count, bytes;
};

static void release_settling(struct settling *settling)
{
    rd_kafka_topic_partition_list_destroyp(&settling->intake);
    arena_release(&settling->arena);
}

static struct request_name name_of(const struct trace *trace)
{
    return (struct request_name){trace->row.agent, trace->row.request_id};
}

static bool add_row(struct settling *settling, struct txn *txn, struct batch_rows *roster,
                    const struct trace *trace, struct error *err)
{
    struct request_row *row = batch_rows_add(roster, &trace->row);
    row->status = STATUS_NEW;
    row->result = STR("");
    row->due_at = txn->now;
    settling->done->forgotten++;

    CLEANUP(buf_release) struct buf payload = buf_with_limit(KIB);
    json_open(&payload, NULL, '{');
    json_put_string(&payload, "request_id", row->request_id);
    json_put_text(&payload, "found_in",
                  trace->kind == TRACE_JOB      ? "jobs"
                  : trace->kind == TRACE_RESULT ? "results"
                                                : "requests");
    json_close(&payload, '}');
    return (row->id.len || requests_new_id(txn, &row->id, err)) &&
           (trace->kind == TRACE_REQUEST ||
            sensitive_find_in_bytes(&txn->arena, settling->installation->rules, trace->message,
                                    &row->sensitive, err)) &&
           request_transition(txn, row, STATUS_CHECKING, err) &&
           audit_add(txn, RECOVERY_EVENT, audit_about(row, audit_shell_actor()), &payload, err);
}

/* The agent has seen what the result brought, so its marks count again. */
static bool adopt_result(struct settling *settling, struct txn *txn, struct request_row *row,
                         const struct request_row *told, struct error *err)
{
    row->is_being_recovered = true;
    row->result = told->result;
    row->rule = told->rule;
    row->decided_by = told->decided_by;
    row->marks = told->marks;
    settling->done->from_kafka++;
    return rule_state_set_marks(txn, row->agent, row->session_id, row->marks, err) &&
           request_adopt_answer(txn, row, told->status, audit_shell_actor(), err);
}

static bool complete_row(struct settling *settling, struct txn *txn, struct request_row *row,
                         const struct trace *trace, struct error *err)
{
    if (trace->kind == TRACE_RESULT && trace_is_ahead(trace, row))
        return adopt_result(settling, txn, row, &trace->row, err);
    if (row->fingerprint.len || !trace->row.fingerprint.len)
        return true;
    row->fingerprint = trace->row.fingerprint;
    return recovery_set_fingerprint(txn, row, err);
}

static bool store_batch(struct settling *settling, struct error *err)
{
    const struct trace *traces = settling->traces;
    const size_t count = settling->count;
    CLEANUP(txn_end) struct txn txn = {0};
    struct request_name names[BATCH_TRACES];
    for (size_t i = 0; i < count; i++)
        names[i] = name_of(&traces[i]);
    struct batch_rows roster;
    if (!txn_begin(settling->store, &txn, err) || !batch_rows_begin(&txn, count, &roster, err) ||
        !batch_rows_fetch(&roster, names, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (settling->is_taken[i] && !batch_rows_get(&roster, names[i]) &&
            !add_row(settling, &txn, &roster, &traces[i], err))
            return false;
    if (!requests_insert(&txn, roster.added, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct request_row *row = batch_rows_get(&roster, names[i]);
        if (row && !complete_row(settling, &txn, row, &traces[i], err))
            return false;
    }
    return txn_commit(&txn, err);
}

static bool flush(struct settling *settling, struct error *err)
{
    if (settling->count && !store_batch(settling, err))
        return false;
    arena_release(&settling->arena);
    settling->arena = arena_with_limit(BATCH_ARENA_BYTES);
    settling->traces = NULL;
    settling->count = settling->bytes = 0;
    return true;
}

static bool take_message(const rd_kafka_message_t *message, void *context, struct error *err)
{
    struct settling *settling = context;
    struct trace trace;
    if (!trace_read(&settling->arena, settling->installation, message, &trace, err))
        return false;
    if (trace.kind) {
        if (!ARENA_PUSH(&settling->arena, settling->traces, settling->count, err))
            return false;
        settling->traces[settling->count - 1] = trace;
        settling->is_taken[settling->count - 1] =
            trace.kind != TRACE_REQUEST || offsets_have_passed(settling->intake, message);
    }
    settling->bytes += message->len;
    return (settling->count < BATCH_TRACES && settling->bytes < BATCH_BYTES) ||
           flush(settling, err);
}

static bool follow_traces(struct settling *settling, enum trace_kind kind, struct error *err)
{
    const struct installation *installation = settling->installation;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    struct str_list topics = {0};
    const struct kafka_scan scan = {.wait_ms = WAIT_MS, .visit = take_message, .context = settling};
    return trace_name_topics(&arena, installation, kind, &topics, err) &&
           (kind != TRACE_REQUEST ||
            offsets_of_intake(installation->config, topics, &settling->intake, err)) &&
           kafka_scan(installation->config, topics, &scan, err) && flush(settling, err);
}

static bool end_some_open(struct settling *settling, bool *more, struct error *err)
{
    const struct result result = {
        .status = STATUS_UNKNOWN,
        .reason = STR("The warden's database was restored, and has lost what became of this "
                      "request. It may have been carried out; check that before you ask again."),
    };
    CLEANUP(txn_end) struct txn txn = {0};
    struct str_list ids = {0};
    if (!txn_begin(settling->store, &txn, err) || !recovery_list_open(&txn, &ids, err))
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
        settling->done->unknown += !row->parent.len;
    }
    *more = ids.count > 0;
    return txn_commit(&txn, err);
}

static bool begin(struct settling *settling, struct error *err)
{
    CLEANUP(txn_end) struct txn txn = {0};
    struct grants grants = {0};
    if (!txn_begin(settling->store, &txn, err) || !recovery_begin(&txn, err) ||
        !grants_list(&txn, NULL, 0, INT64_MAX, &grants, err))
        return false;
    for (size_t i = 0, count = 0; i < grants.count; i++)
        if (!grant_revoke(&txn, (struct grant_choice){.id = grants.items[i].id},
                          audit_shell_actor(), &count, err))
            return false;
    settling->done->grants = grants.count;
    return txn_commit(&txn, err);
}

bool settle_requests(struct store *store, const struct installation *installation,
                     struct settlement *out, struct error *err)
{
    CLEANUP(release_settling)
    struct settling settling = {store, installation, out,
                                .arena = arena_with_limit(BATCH_ARENA_BYTES)};
    /* A job has the row's own id, and a result tells least of what was asked: hence this order. */
    if (!offsets_skip_outcomes(installation->config, err) || !begin(&settling, err) ||
        !follow_traces(&settling, TRACE_JOB, err) ||
        !follow_traces(&settling, TRACE_REQUEST, err) ||
        !follow_traces(&settling, TRACE_RESULT, err))
        return false;
    for (bool more = true; more;)
        if (!end_some_open(&settling, &more, err))
            return false;
    return true;
}
