/* A batch takes two passes. The first makes the new rows, which are then stored at once. The second
 * does, in the order of arrival, whatever involves another request that is still open, and
 * decides the requests whose rules depend on earlier ones. Their rows are stored after it. */
#include "warden/intake/intake.h"
#include "common/clock.h"
#include "warden/intake/batch_rows.h"
#include "warden/intake/judged_request.h"
#include "warden/model/mask.h"
#include "warden/request/agent_state.h"
#include "warden/request/approval_prompt.h"
#include "warden/request/decision.h"
#include "warden/request/freeze.h"
#include "warden/request/state.h"
#include "warden/request/trial.h"
#include "warden/runtime/quota.h"
#include "warden/store/frozen_agents.h"

#include <stdlib.h>

#define MAX_AGE_MS (300 * SECOND_MS)
#define WITHDRAWN STR("The agent withdrew the request.")

struct batch {
    const struct service *service;
    struct txn *txn;
    const struct rules *rules;
    bool is_optimistic;            /* that all ids are new and no agent of the batch is frozen */
    struct request_rows *unstored; /* as in the judged batch */
    struct str_list frozen;
    struct state_effects *tripped; /* of the denials that have tripped a breaker */
    size_t tripped_count;
    struct prompt_batch prompts;
    struct batch_rows rows;
};

/* What the first pass leaves of an entry for the second. */
struct deferred_step {
    enum { NOTHING, FOLLOW, REPEAT, CANCEL } step;
    struct request_row *row;
};

/* For a message about a row that it did not make. The rules may have changed since that was made,
 * so the message has sensitive values of its own. */
static bool record(struct txn *txn, const char *kind, const struct request_row *row,
                   const struct judged_request *entry, struct str reason, struct error *err)
{
    struct audit_subject subject = audit_about(row, STR(""));
    return mask_join(&txn->arena, entry->sensitive, &subject.sensitive, err) &&
           raw_message_record(txn, kind, subject, &entry->submission->raw, reason, err);
}

static bool add_row(struct batch *batch, struct judged_request *entry, struct str request_id,
                    struct request_row **out, struct error *err)
{
    const struct request *request = &entry->request;
    const struct request_row fresh = {
        .agent = entry->submission->agent->name,
        .request_id = request_id,
        .session_id = request->session_id,
        .session_is_tied = request->session_is_tied,
        .tool_name = request_is_id(request->tool_name) ? request->tool_name : STR(""),
        .fingerprint = str_from(entry->fingerprint.hex),
        .body = entry->well_formed ? entry->submission->raw.body : STR(""),
        .sensitive = entry->sensitive,
        .traceparent = str_from(entry->submission->raw.trace.text),
        .report = entry->submission->report,
        .status = STATUS_NEW,
        .due_at = batch->txn->now,
    };
    struct request_row *row = *out = entry->decision.lookup
                                         ? batch_rows_postpone(&batch->rows, &fresh, err)
                                         : batch_rows_add(&batch->rows, &fresh);
    if (entry->submission->answer)
        entry->submission->answer->added = row;
    return row && requests_new_id(batch->txn, &row->id, err) &&
           received_event_open(batch->txn, &entry->event, row, &entry->submission->raw, err);
}

static bool is_stale(const struct txn *txn, const struct judged_request *entry)
{
    return entry->submission->replayable && llabs(txn->now - entry->request.issued_at) > MAX_AGE_MS;
}

static bool is_plain_ask(const struct decision *decision)
{
    return decision->verdict == VERDICT_ASK && !decision->lookup;
}

/* Whether the decision involves no other request. The search for a value's origin reads the
 * messages that a mailbox has handed out. */
static bool stands_alone(struct batch *batch, const struct decision *decision,
                         const struct request_row *row, bool *is_alone, struct error *err)
{
    *is_alone = decision->verdict != VERDICT_ASK && !decision_needs_trial(decision) &&
                !decision->lookup && !decision->effects.mailbox.kind;
    return !is_plain_ask(decision) || decision->has_preview ||
           prompt_is_new(batch->txn, &batch->prompts, row->digest, is_alone, err);
}

/* What involves other requests has to wait until the row is stored. */
static bool follow_or_defer(struct batch *batch, const struct decision *decision,
                            struct request_row *row, struct deferred_step *later, struct error *err)
{
    bool is_alone = false;
    if (!stands_alone(batch, decision, row, &is_alone, err))
        return false;
    if (is_alone)
        return decision_apply(batch->service, batch->txn, &batch->prompts, row, decision, err);
    *later = (struct deferred_step){FOLLOW, row};
    return true;
}

static bool admit_new(struct batch *batch, struct judged_request *entry,
                      struct deferred_step *later, struct error *err)
{
    const struct request *request = &entry->request;
    struct txn *txn = batch->txn;
    struct request_row *row = NULL;
    if (!add_row(batch, entry, entry->name.request_id, &row, err))
        return false;

    struct result result = {.status = STATUS_INVALID};
    if (entry->refusal.len && !request->cancels) {
        result =
            (struct result){.status = STATUS_DENIED, .reason = entry->refusal, .retryable = true};
    } else if (!entry->well_formed) {
        result.reason = entry->decision.reason;
    } else if (request->cancels) { /* it may have overtaken its request, which now cannot run */
        result = (struct result){.status = STATUS_CANCELLED, .reason = WITHDRAWN};
    } else if (is_stale(txn, entry)) {
        result.retryable = true;
        if (!arena_printf(&txn->arena, &result.reason, err,
                          "\"issued_at\" is more than 300 s from now (%s); send the request again "
                          "with a new id and the present time.",
                          clock_format(txn->now).text))
            return false;
    } else if (str_list_has(batch->frozen, row->agent)) {
        result.status = STATUS_DENIED;
        result.reason = STR(REASON_FROZEN);
    } else {
        return decision_record(txn, row, request, &entry->decision, err) &&
               follow_or_defer(batch, &entry->decision, row, later, err);
    }
    return request_answer(txn, row, result, STR(""), err);
}

/* Answered under the derived id, so that no id has two final results. */
static bool refuse_reuse(struct batch *batch, struct judged_request *entry, struct error *err)
{
    struct request_row *row = NULL;
    struct result result = {.status = STATUS_INVALID, .about = entry->request.request_id};
    return add_row(batch, entry, str_from(entry->submission->derived_id.text), &row, err) &&
           arena_printf(&batch->txn->arena, &result.reason, err,
                        "The request_id \"%.*s\" belongs to another request; use a new one.",
                        STR_ARG(result.about)) &&
           request_answer(batch->txn, row, result, STR(""), err);
}

bool intake_shows(const struct request_row *row, struct str agent, struct str session)
{
    return !row->parent.len && str_equal(row->agent, agent) &&
           (!session.len || str_equal(row->session_id, session));
}

static void answer_as(const struct judged_request *entry, struct str request_id)
{
    if (entry->submission->answer)
        entry->submission->answer->request_id = request_id;
}

static bool admit(struct batch *batch, struct judged_request *entry, struct deferred_step *later,
                  struct error *err)
{
    struct request_row *row = batch_rows_get(&batch->rows, entry->name);
    answer_as(entry, entry->name.request_id);
    if (!row)
        return admit_new(batch, entry, later, err);
    const bool its_own =
        intake_shows(row, entry->submission->agent->name, entry->submission->session);
    if (its_own && entry->well_formed && entry->request.cancels) {
        *later = (struct deferred_step){CANCEL, row};
        return record(batch->txn, "request.withdrawn", row, entry, STR(""), err);
    }

    if (!its_own || !judged_request_repeats(entry, row)) {
        const struct request_name derived = {entry->name.agent,
                                             str_from(entry->submission->derived_id.text)};
        answer_as(entry, derived.request_id);
        if (!batch_rows_seek(&batch->rows, derived, &row, err))
            return false;
    }
    if (!row)
        return refuse_reuse(batch, entry, err);
    /* The agent had guessed the derived id, and used it up. */
    if (!judged_request_repeats(entry, row))
        return record(batch->txn, "message.unusable", row, entry,
                      STR("Its id and its derived id both belong to other requests."), err);
    *later = (struct deferred_step){REPEAT, row};
    return record(batch->txn, "request.repeated", row, entry, STR(""), err);
}

/* Each sees what those before it have done. */
static bool decide_in_turn(struct batch *batch, struct judged_request *entry,
                           struct request_row *row, struct error *err)
{
    struct txn *txn = batch->txn;
    struct decision *decision = &entry->decision;
    if (local_state_is_frozen(txn->rule_state, row->agent)) {
        *decision = (struct decision){.reason = STR(REASON_FROZEN)};
        return true;
    }
    struct evaluation evaluation = {batch->rules, &entry->arena, &entry->request, decision};
    if (!request_reevaluate(batch->service, txn, row, &evaluation, err))
        return false;
    if (!decision->effects.trips_breaker)
        return true;
    struct state_effects *tripped =
        ARENA_PUSH(&txn->arena, batch->tripped, batch->tripped_count, err);
    if (tripped)
        *tripped = decision->effects;
    return tripped != NULL;
}

static bool store_row(struct txn *txn, struct request_row *row, struct error *err)
{
    return row->is_stored || requests_insert(txn, (struct request_rows){row, 1}, err);
}

/* Those that wait with this action, which the next query has to find. */
static bool store_equals(struct txn *txn, struct request_rows rows, struct str digest,
                         struct error *err)
{
    for (struct request_row *row = rows.items; row && row < rows.items + rows.count; row++)
        if (row->status == STATUS_PENDING && str_equal(row->digest, digest) &&
            !store_row(txn, row, err))
            return false;
    return true;
}

static bool store_with_equals(struct batch *batch, struct request_row *row, struct error *err)
{
    return store_equals(batch->txn, batch->rows.added, row->digest, err) &&
           store_equals(batch->txn, batch->rows.postponed, row->digest, err) &&
           store_row(batch->txn, row, err);
}

static bool follow(struct batch *batch, struct judged_request *entry, struct request_row *row,
                   struct error *err)
{
    const struct decision *decision = &entry->decision;
    const struct state_facts *lookup = decision->lookup;
    bool is_alone = false;
    if (lookup && !(decide_in_turn(batch, entry, row, err) &&
                    stands_alone(batch, decision, row, &is_alone, err)))
        return false;
    /* Else its action was not surveyed. */
    is_alone = is_alone && (lookup->may_ask || decision->verdict != VERDICT_ASK);
    return (is_alone || store_with_equals(batch, row, err)) &&
           decision_apply(batch->service, batch->txn, is_alone ? &batch->prompts : NULL, row,
                          decision, err);
}

static bool take_later_step(struct batch *batch, struct judged_request *entry,
                            struct deferred_step later, struct error *err)
{
    struct txn *txn = batch->txn;
    struct request_row *row = later.row;
    if (later.step == FOLLOW)
        return follow(batch, entry, row, err);

    /* An open one may have moved on. The lock keeps `pending` from following its final result. */
    if (!status_is_final(row->status) &&
        !(store_row(txn, row, err) && requests_get(txn, row->id, ROW_LOCK, &row, err)))
        return false;
    if (!row)
        return fail(err, ERR_RETRY, "a request has vanished from the database");
    if (later.step == CANCEL && !status_is_final(row->status))
        return request_cancel(txn, row, WITHDRAWN, STR(""), err);
    return agent_state_read_result(txn, row, entry->request.session_id, err) &&
           request_repeat_answer(txn, row, err);
}

/* A cancellation gives a reservation back, which a request in the next batch has to wait for. */
static bool touches_state(const struct batch *batch, const struct judged_request *entry)
{
    return entry->decision.lookup ||
           (entry->well_formed && entry->request.cancels && rules_are_stateful(batch->rules));
}

struct agents {
    struct str *names;
    size_t count;
};

/* Most batches have one agent, so it is enough to leave out a name that has just been added. */
static bool add_agent(struct txn *txn, struct agents *agents, struct str name, struct error *err)
{
    if (agents->count && str_equal(agents->names[agents->count - 1], name))
        return true;
    struct str *added = ARENA_PUSH(&txn->arena, agents->names, agents->count, err);
    if (added)
        *added = name;
    return added;
}

/* Takes the locks that come before those of rows. */
static bool find_frozen(struct batch *batch, const struct judged_request *entries, size_t count,
                        struct error *err)
{
    struct txn *txn = batch->txn;
    struct agents all = {0}, remembered = {0};
    for (size_t i = 0; i < count; i++) {
        const struct str name = entries[i].submission->agent->name;
        if (!add_agent(txn, &all, name, err) ||
            (touches_state(batch, &entries[i]) && !add_agent(txn, &remembered, name, err)))
            return false;
    }
    /* While we wait for an agent's memory, whoever has it may trip its breaker. */
    if (remembered.count &&
        (!frozen_hold(txn, err) ||
         !rule_state_lock(txn, (struct str_list){remembered.names, remembered.count}, err)))
        return false;
    return batch->is_optimistic
               ? frozen_expect_none(txn, (struct str_list){all.names, all.count}, err)
               : frozen_list(txn, &batch->frozen, err);
}

static bool find_related(struct batch *batch, const struct judged_request *entries, size_t count,
                         struct error *err)
{
    struct txn *txn = batch->txn;
    struct request_name *names = ARENA_NEW(&txn->arena, struct request_name, count, err);
    struct str *digests = ARENA_NEW(&txn->arena, struct str, count, err);
    if (!names || !digests)
        return false;
    size_t asks = 0;
    for (size_t i = 0; i < count; i++) {
        names[i] = entries[i].name;
        const struct decision *decision = &entries[i].decision;
        if (is_plain_ask(decision) || (decision->lookup && decision->lookup->may_ask))
            digests[asks++] = str_from(decision->action.digest.hex);
    }
    return prompt_survey(txn, (struct str_list){digests, asks}, &batch->prompts, err) &&
           batch_rows_begin(txn, count, &batch->rows, err) &&
           (batch->is_optimistic || batch_rows_fetch(&batch->rows, names, count, err));
}

/* Most of a backlog's time goes to the rows of requests that have their answer, and the next batch
 * need not wait for those. Rules that remember may read them, though. */
static bool store_added(struct batch *batch, struct error *err)
{
    if (!batch->unstored || !batch->is_optimistic || batch->rows.postponed.count)
        return requests_insert(batch->txn, batch->rows.added, err);
    *batch->unstored = batch->rows.added;
    return requests_insert_unanswered(batch->txn, batch->rows.added, err);
}

static bool load_state(struct txn *txn, const struct judged_request *entries,
                       const struct deferred_step *later, size_t count, struct error *err)
{
    struct state_facts **questions = ARENA_NEW(&txn->arena, struct state_facts *, count, err);
    size_t asked = 0;
    for (size_t i = 0; questions && i < count; i++)
        if (later[i].step == FOLLOW && entries[i].decision.lookup)
            questions[asked++] = entries[i].decision.lookup;
    return questions && (asked == 0 || rule_state_load(txn, questions, asked, err));
}

bool intake_judge(struct arena *arena, const struct rules *rules,
                  const struct submission *submissions, size_t count, int64_t now,
                  struct judged_batch *out, struct error *err)
{
    *out = (struct judged_batch){.rules = rules,
                                 .submissions = submissions,
                                 .count = count,
                                 .judged_at = now,
                                 .entries = ARENA_NEW(arena, struct judged_request, count, err)};
    for (size_t i = 0; out->entries && i < count; i++)
        if (!judged_request_make(arena, rules, &submissions[i], now, &out->entries[i], err))
            return false;
    return out->entries;
}

/* Rules know the time by the minute, but for those that remember, which are decided in turn. */
static bool bring_up_to_date(struct txn *txn, struct judged_batch *judged, struct error *err)
{
    return judged->judged_at / MINUTE_MS == txn->now / MINUTE_MS ||
           intake_judge(&txn->arena, judged->rules, judged->submissions, judged->count, txn->now,
                        judged, err);
}

/* Of a request that is over the quota, only its name, its tool and its size are stored. */
static bool apply_quota(const struct service *service, struct txn *txn,
                        struct judged_request *entry, struct error *err)
{
    const struct submission *whole = entry->submission;
    const size_t size = raw_message_stored_size(&whole->raw);
    if (quota_take(service->quota, whole->agent->name, size, err))
        return true;
    if (err->kind != ERR_INVALID ||
        !arena_copy(&txn->arena, str_from(err->text), &entry->refusal, err))
        return false;
    struct submission *bare = ARENA_NEW(&txn->arena, struct submission, 1, err);
    if (!bare)
        return false;
    *bare = *whole;
    raw_message_omit_body(&bare->raw);
    entry->submission = bare;
    entry->sensitive = STR("");
    entry->decision = (struct decision){.action = entry->decision.action, .reason = entry->refusal};
    return true;
}

static bool has_cancellation(const struct judged_batch *judged)
{
    for (size_t i = 0; i < judged->count; i++)
        if (judged->entries[i].request.cancels)
            return true;
    return false;
}

bool intake_record(const struct service *service, struct txn *txn, struct judged_batch judged,
                   struct error *err)
{
    struct batch batch = {
        .service = service, .txn = txn, .rules = judged.rules, .unstored = judged.unstored};
    batch.is_optimistic = judged.optimistic && !has_cancellation(&judged);
    const size_t count = judged.count;
    struct deferred_step *later = ARENA_NEW(&txn->arena, struct deferred_step, count, err);
    if (!later || !bring_up_to_date(txn, &judged, err))
        return false;

    struct judged_request *entries = judged.entries;
    for (size_t i = 0; i < count; i++)
        if (!apply_quota(service, txn, &entries[i], err))
            return false;
    if (!find_frozen(&batch, entries, count, err) || !find_related(&batch, entries, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!admit(&batch, &entries[i], &later[i], err))
            return false;
    if (!store_added(&batch, err) || !load_state(txn, entries, later, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct received_event *event = &entries[i].event;
        if ((later[i].step != NOTHING && !take_later_step(&batch, &entries[i], later[i], err)) ||
            (received_event_is_open(event) && !received_event_close(txn, event, STR(""), err)))
            return false;
    }
    if (!requests_insert(txn, batch.rows.postponed, err))
        return false;
    for (size_t i = 0; i < batch.tripped_count; i++)
        if (!freeze_by_breaker(txn, &batch.tripped[i], err))
            return false;
    return true;
}
