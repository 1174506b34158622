#include "warden/request/agent_state.h"
#include "warden/policy/stateful/config.h"
#include "warden/request/changes.h"
#include "warden/store/agent_messages.h"
#include "warden/store/session_history.h"
#include "warden/store/session_tasks.h"

/* What the row holds is spent from now on, or else given back. */
static bool settle(struct txn *txn, const struct request_row *row, bool are_spent,
                   struct error *err)
{
    return !row->has_shares ||
           (rule_state_load_held(txn, row->agent, row->id, err) &&
            local_state_settle(txn->rule_state, row->id, are_spent, txn->now, err));
}

static bool give_back(struct txn *txn, struct request_row *row, struct error *err)
{
    if (!settle(txn, row, false, err))
        return false;
    row->has_shares = false;
    return true;
}

bool agent_state_decide(struct txn *txn, const struct rules *rules, const struct request *request,
                        struct request_row *row, struct arena *arena, struct decision *decision,
                        struct error *err)
{
    const bool is_approved = row->status == STATUS_PENDING || row->decided_by.count;
    struct state_facts *facts = decision->lookup;
    facts->wants_load &= !is_approved;
    struct evidence evidence;
    if (!give_back(txn, row, err) ||
        !local_state_lookup(txn->rule_state, facts, txn->now, arena, err) ||
        !changes_evidence(txn, row, &evidence, err) ||
        (facts->wants_sources && !session_tasks_get(txn, &facts->owner, &evidence.task, err)) ||
        ((facts->wants_sources & ~(unsigned)SOURCE_TASK) &&
         !session_history_get(txn, rules, &facts->owner, false, &facts->history, err)))
        return false;
    facts->waiting -= facts->wants_load && row->status == STATUS_CHECKING;
    evidence.facts = facts;
    *decision = policy_decide_with(rules, rules_agent(rules, row->agent), request, &evidence,
                                   txn->now, arena);
    if (is_approved && decision->verdict == VERDICT_DENY) {
        decision->effects.reservation_count = 0;
        decision->effects.trips_breaker = false;
    }
    return true;
}

bool agent_state_reserve(struct txn *txn, struct request_row *row,
                         const struct state_effects *effects, struct error *err)
{
    if (!give_back(txn, row, err))
        return false;
    for (size_t i = 0; i < effects->reservation_count; i++)
        row->has_shares |= effects->reservations[i].amount > 0;
    return !row->has_shares ||
           (rule_state_of(txn, err) && local_state_hold(txn->rule_state, row->id, effects, err));
}

bool agent_state_take_verdict(struct txn *txn, struct request_row *row,
                              const struct decision *decision, struct error *err)
{
    const struct state_effects *effects = &decision->effects;
    if (decision->verdict != VERDICT_DENY)
        return agent_state_reserve(txn, row, effects, err);
    return give_back(txn, row, err) &&
           (!effects->owner.agent.len ||
            (rule_state_of(txn, err) &&
             local_state_take_denial(txn->rule_state, effects, txn->now, err)));
}

static enum awaited awaited_in(enum status status)
{
    switch (status) {
    case STATUS_CHECKING:
        return AWAITS_TRIAL;
    case STATUS_PENDING:
        return AWAITS_PEOPLE;
    case STATUS_QUEUED:
    case STATUS_RUNNING:
        return AWAITS_JOB;
    default:
        return AWAITS_NOTHING;
    }
}

bool agent_state_move(struct txn *txn, const struct request_row *row, enum status from,
                      struct error *err)
{
    const struct state_move move = {row->agent, row->id, row->digest, awaited_in(from),
                                    awaited_in(row->status)};
    return !txn->rule_state || local_state_move(txn->rule_state, &move, err);
}

bool agent_state_set_marks(struct txn *txn, const struct request_row *row, struct str session,
                           struct error *err)
{
    return row->marks.count == 0 ||
           (rule_state_of(txn, err) &&
            local_state_set_marks(txn->rule_state, row->agent, session, row->marks, txn->now, err));
}

static bool use_mailbox(struct txn *txn, const struct request_row *row,
                        const struct mailbox_action *mailbox, struct mailbox_receipt *receipt,
                        struct error *err)
{
    bool was_taken = false;
    struct mailbox_message *message = NULL;
    if (mailbox->kind == MAILBOX_SEND)
        return agent_messages_send(txn, row->id, row->agent, mailbox, &was_taken, err) &&
               mailbox_receipt_for_sending(&txn->arena, mailbox->to, was_taken, receipt, err);
    return agent_messages_take(txn, row->agent, &message, err) &&
           mailbox_receipt_for_reading(&txn->arena, message, receipt, err);
}

bool agent_state_release(struct txn *txn, struct request_row *row,
                         const struct state_effects *effects, struct mailbox_receipt *receipt,
                         struct error *err)
{
    *receipt = (struct mailbox_receipt){.marks = effects->marks};
    if (effects->mailbox.kind && !use_mailbox(txn, row, &effects->mailbox, receipt, err))
        return false;
    row->marks = receipt->marks;
    row->last_runs = effects->last_runs;
    return agent_state_set_marks(txn, row, row->session_id, err);
}

bool agent_state_end(struct txn *txn, const struct request_row *row, struct error *err)
{
    const bool went_ahead = status_went_ahead(row->status);
    if (!settle(txn, row, went_ahead, err))
        return false;
    if (!went_ahead)
        return true;
    /* The agent sees a job's output only now, so its marks last from now. */
    return (row->attempt == 0 || agent_state_set_marks(txn, row, row->session_id, err)) &&
           (row->last_runs.count == 0 ||
            (rule_state_of(txn, err) &&
             local_state_end_run(txn->rule_state, row->last_runs, row->status == STATUS_SUCCEEDED,
                                 txn->now, err)));
}

bool agent_state_result_has_marks(const struct request_row *row)
{
    return row->marks.count && status_went_ahead(row->status);
}

bool agent_state_read_result(struct txn *txn, const struct request_row *row, struct str session,
                             struct error *err)
{
    return !agent_state_result_has_marks(row) ||
           agent_state_set_marks(txn, row, session.len ? session : row->session_id, err);
}

bool agent_state_prune(struct txn *txn, const struct rules *rules, struct error *err)
{
    const struct stateful_config *config = rules_stateful_config(rules);
    const int64_t before = txn->now - STATE_KEPT_MS;
    for (size_t i = 0; i < config->life_count; i++)
        if (!rule_state_drop_marks(txn, config->lives[i].name, before - config->lives[i].span_ms,
                                   err))
            return false;
    return rule_state_drop_last_runs(txn, before, err);
}
