/* A batch takes two passes. The first makes the new rows, which are then stored at once. The second
 * does, in the order of arrival, whatever involves another request that is still open, and
 * decides the requests whose rules depend on earlier ones. */
#include "warden/intake/intake.h"
#include "common/clock.h"
#include "warden/approval/asking.h"
#include "warden/approval/freeze.h"
#include "warden/audit/mask.h"
#include "warden/dispatch/queue.h"
#include "warden/intake/answer.h"
#include "warden/intake/entry.h"
#include "warden/intake/roster.h"
#include "warden/intake/verdict.h"
#include "warden/memory/memory.h"
#include "warden/store/frozen.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_AGE_MS (300 * SECOND_MS)
#define WITHDRAWN STR("The agent withdrew the request.")

struct batch {
    const struct service *service;
    struct txn *txn;
    const struct rules *rules;
    bool presumes; /* that all ids are new and no agent of the batch is frozen */
    struct str_list frozen;
    struct memory_effects *tripped; /* of the denials that have tripped a breaker */
    size_t tripped_count;
    struct asking_batch asking;
    struct roster roster;
};

/* What the first pass leaves of an entry for the second. */
struct sequel {
    enum { NOTHING, FOLLOW, REPEAT, CANCEL } step;
    struct request_row *row;
};

/* For a message about a row that it did not make. The rules may have changed since that was made,
 * so the message has sensitive values of its own. */
static bool record(struct txn *txn, const char *kind, const struct request_row *row,
                   const struct entry *entry, struct str reason, struct error *err)
{
    struct audit_subject subject = audit_about(row, STR(""));
    return mask_join(&txn->arena, entry->sensitive, &subject.sensitive, err) &&
           arrival_record(txn, kind, subject, &entry->submission->arrival, reason, err);
}

static bool add_row(struct batch *batch, struct entry *entry, struct str request_id,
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
        .body = entry->well_formed ? entry->submission->arrival.body : STR(""),
        .sensitive = entry->sensitive,
        .status = STATUS_CHECKING,
        .due_at = batch->txn->now,
    };
    struct request_row *row = *out = roster_add(&batch->roster, &fresh);
    return requests_new_id(batch->txn, &row->id, err) &&
           reception_open(batch->txn, &entry->reception, row, &entry->submission->arrival, err);
}

static bool is_stale(const struct txn *txn, const struct entry *entry)
{
    return entry->submission->replayable && llabs(txn->now - entry->request.issued_at) > MAX_AGE_MS;
}

static bool is_plain_ask(const struct decision *decision)
{
    return decision->verdict == VERDICT_ASK && !decision->recall && !decision->inspection;
}

static bool follow_or_defer(struct batch *batch, const struct decision *decision,
                            struct request_row *row, struct sequel *sequel, struct error *err)
{
    if (!verdict_needs_stored_row(decision))
        return verdict_follow(batch->service, batch->txn, row, decision, err);
    bool began = false;
    if (is_plain_ask(decision) && !asking_begin_if_new(batch->service, batch->txn, &batch->asking,
                                                       row, decision, &began, err))
        return false;
    if (!began)
        *sequel = (struct sequel){FOLLOW, row};
    return true;
}

static bool admit_new(struct batch *batch, struct entry *entry, struct sequel *sequel,
                      struct error *err)
{
    const struct request *request = &entry->request;
    struct txn *txn = batch->txn;
    struct request_row *row = NULL;
    if (!add_row(batch, entry, entry->name.request_id, &row, err))
        return false;

    struct result result = {.status = STATUS_INVALID};
    if (!entry->well_formed) {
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
        return verdict_record(txn, row, request, &entry->decision, err) &&
               follow_or_defer(batch, &entry->decision, row, sequel, err);
    }
    return answer_give(txn, row, result, STR(""), err);
}

/* Answered under the derived id, so that no id has two final results. */
static bool refuse_reuse(struct batch *batch, struct entry *entry, struct error *err)
{
    struct request_row *row = NULL;
    struct result result = {.status = STATUS_INVALID, .about = entry->request.request_id};
    return add_row(batch, entry, str_from(entry->submission->derived_id.text), &row, err) &&
           arena_printf(&batch->txn->arena, &result.reason, err,
                        "The request_id \"%.*s\" belongs to another request; use a new one.",
                        STR_ARG(result.about)) &&
           answer_give(batch->txn, row, result, STR(""), err);
}

bool intake_shows(const struct request_row *row, struct str agent, struct str session)
{
    return !row->parent.len && str_equal(row->agent, agent) &&
           (!session.len || str_equal(row->session_id, session));
}

static void answer_as(const struct entry *entry, struct str request_id)
{
    struct request_id *out = entry->submission->answered_as;
    if (out)
        snprintf(out->text, sizeof out->text, "%.*s", STR_ARG(request_id));
}

static bool admit(struct batch *batch, struct entry *entry, struct sequel *sequel,
                  struct error *err)
{
    struct request_row *row = roster_get(&batch->roster, entry->name);
    answer_as(entry, entry->name.request_id);
    if (!row)
        return admit_new(batch, entry, sequel, err);
    const bool its_own =
        intake_shows(row, entry->submission->agent->name, entry->submission->session);
    if (its_own && entry->well_formed && entry->request.cancels) {
        *sequel = (struct sequel){CANCEL, row};
        return record(batch->txn, "request.withdrawn", row, entry, STR(""), err);
    }

    if (!its_own || !entry_repeats(entry, row)) {
        const struct request_name derived = {entry->name.agent,
                                             str_from(entry->submission->derived_id.text)};
        answer_as(entry, derived.request_id);
        if (!roster_seek(&batch->roster, derived, &row, err))
            return false;
    }
    if (!row)
        return refuse_reuse(batch, entry, err);
    if (!entry_repeats(entry, row)) /* the agent had guessed the derived id, and used it up */
        return record(batch->txn, "message.unusable", row, entry,
                      STR("Its id and its derived id both belong to other requests."), err);
    *sequel = (struct sequel){REPEAT, row};
    return record(batch->txn, "request.repeated", row, entry, STR(""), err);
}

/* Each sees what those before it have done. */
static bool decide_in_turn(struct batch *batch, struct entry *entry, struct request_row *row,
                           struct error *err)
{
    struct txn *txn = batch->txn;
    struct decision *decision = &entry->decision;
    for (size_t i = 0; i < batch->tripped_count; i++) {
        if (str_equal(batch->tripped[i].owner.agent, row->agent)) {
            *decision = (struct decision){.reason = STR(REASON_FROZEN)};
            return true;
        }
    }
    if (!memory_decide(txn, batch->rules, &entry->request, row, &entry->arena, decision, err) ||
        !verdict_record(txn, row, &entry->request, decision, err))
        return false;
    if (!decision->effects.trips_breaker)
        return true;
    struct memory_effects *tripped =
        ARENA_PUSH(&txn->arena, batch->tripped, batch->tripped_count, err);
    if (tripped)
        *tripped = decision->effects;
    return tripped != NULL;
}

static bool go_on(struct batch *batch, struct entry *entry, struct sequel sequel, struct error *err)
{
    struct txn *txn = batch->txn;
    struct request_row *row = sequel.row;
    if (sequel.step == FOLLOW)
        return (!entry->decision.recall || decide_in_turn(batch, entry, row, err)) &&
               verdict_follow(batch->service, txn, row, &entry->decision, err) &&
               requests_update(txn, row, err);

    /* An open one may have moved on. The lock keeps `pending` from following its final result. */
    if (!status_is_final(row->status) && !requests_get(txn, row->id, ROW_LOCK, &row, err))
        return false;
    if (!row)
        return fail(err, ERR_RETRY, "a request has vanished from the database");
    if (sequel.step == CANCEL && !status_is_final(row->status))
        return queue_cancel(txn, row, WITHDRAWN, STR(""), err) && requests_update(txn, row, err);
    return memory_read_result(txn, row, entry->request.session_id, err) &&
           answer_repeat(txn, row, err);
}

/* A cancellation gives a share back, which a request in the next batch has to wait for. */
static bool touches_memory(const struct batch *batch, const struct entry *entry)
{
    return entry->decision.recall ||
           (entry->well_formed && entry->request.cancels && rules_use_memory(batch->rules));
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
static bool find_frozen(struct batch *batch, const struct entry *entries, size_t count,
                        struct error *err)
{
    struct txn *txn = batch->txn;
    struct agents all = {0}, remembered = {0};
    for (size_t i = 0; i < count; i++) {
        const struct str name = entries[i].submission->agent->name;
        if (!add_agent(txn, &all, name, err) ||
            (touches_memory(batch, &entries[i]) && !add_agent(txn, &remembered, name, err)))
            return false;
    }
    /* While we wait for an agent's memory, whoever has it may trip its breaker. */
    if (remembered.count &&
        (!frozen_hold(txn, err) ||
         !memory_lock(txn, (struct str_list){remembered.names, remembered.count}, err)))
        return false;
    return batch->presumes ? frozen_expect_none(txn, (struct str_list){all.names, all.count}, err)
                           : frozen_list(txn, &batch->frozen, err);
}

static bool find_related(struct batch *batch, const struct entry *entries, size_t count,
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
        if (is_plain_ask(&entries[i].decision))
            digests[asks++] = str_from(entries[i].decision.action.digest.hex);
    }
    return asking_survey(txn, (struct str_list){digests, asks}, &batch->asking, err) &&
           roster_begin(txn, count, &batch->roster, err) &&
           (batch->presumes || roster_fetch(&batch->roster, names, count, err));
}

bool intake_judge(struct arena *arena, const struct rules *rules,
                  const struct submission *submissions, size_t count, int64_t now,
                  struct docket *out, struct error *err)
{
    *out = (struct docket){.rules = rules,
                           .submissions = submissions,
                           .count = count,
                           .judged_at = now,
                           .entries = ARENA_NEW(arena, struct entry, count, err)};
    for (size_t i = 0; out->entries && i < count; i++)
        if (!entry_judge(arena, rules, &submissions[i], now, &out->entries[i], err))
            return false;
    return out->entries;
}

/* Rules know the time by the minute, but for those that remember, which are decided in turn. */
static bool bring_up_to_date(struct txn *txn, struct docket *docket, struct error *err)
{
    return docket->judged_at / MINUTE_MS == txn->now / MINUTE_MS ||
           intake_judge(&txn->arena, docket->rules, docket->submissions, docket->count, txn->now,
                        docket, err);
}

static bool has_cancellation(const struct docket *docket)
{
    for (size_t i = 0; i < docket->count; i++)
        if (docket->entries[i].request.cancels)
            return true;
    return false;
}

bool intake_record(const struct service *service, struct txn *txn, struct docket docket,
                   struct error *err)
{
    struct batch batch = {.service = service, .txn = txn, .rules = docket.rules};
    batch.presumes = docket.may_presume && !has_cancellation(&docket);
    const size_t count = docket.count;
    struct sequel *sequels = ARENA_NEW(&txn->arena, struct sequel, count, err);
    if (!sequels || !bring_up_to_date(txn, &docket, err))
        return false;

    struct entry *entries = docket.entries;
    if (!find_frozen(&batch, entries, count, err) || !find_related(&batch, entries, count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!admit(&batch, &entries[i], &sequels[i], err))
            return false;
    if (!requests_insert(txn, batch.roster.added, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct reception *reception = &entries[i].reception;
        if ((sequels[i].step != NOTHING && !go_on(&batch, &entries[i], sequels[i], err)) ||
            (reception_is_open(reception) && !reception_close(txn, reception, STR(""), err)))
            return false;
    }
    for (size_t i = 0; i < batch.tripped_count; i++)
        if (!freeze_by_breaker(txn, &batch.tripped[i], err))
            return false;
    return true;
}
