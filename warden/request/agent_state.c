#include "warden/request/agent_state.h"
#include "warden/policy/stateful/config.h"
#include "warden/request/changes.h"
#include "warden/store/agent_messages.h"

bool agent_state_decide(struct txn *txn, const struct rules *rules, const struct request *request,
                        const struct request_row *row, struct arena *arena,
                        struct decision *decision, struct error *err)
{
    const bool is_approved = row->status == STATUS_PENDING || row->decided_by.count;
    struct state_facts *facts = decision->lookup;
    facts->wants_load &= !is_approved;
    struct evidence evidence;
    if (!rule_state_lookup(txn, facts, row->id, err) || !changes_evidence(txn, row, &evidence, err))
        return false;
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
    if (row->has_shares && !rule_state_settle(txn, row->id, false, err))
        return false;
    row->has_shares = effects->reservation_count > 0;
    for (size_t i = 0; i < effects->reservation_count; i++)
        if (!rule_state_reserve(txn, row->id, row->agent, &effects->reservations[i], err))
            return false;
    return true;
}

bool agent_state_take_verdict(struct txn *txn, struct request_row *row,
                              const struct decision *decision, struct error *err)
{
    const struct state_effects *effects = &decision->effects;
    if (!agent_state_reserve(txn, row, effects, err))
        return false;
    if (decision->verdict != VERDICT_DENY)
        return true;
    /* An agent that is unfrozen starts afresh. */
    row->has_shares = false;
    return (effects->reservation_count == 0 || rule_state_settle(txn, row->id, true, err)) &&
           (!effects->trips_breaker ||
            rule_state_empty_total(txn, row->agent, &effects->reservations->key, err)) &&
           rule_state_set_marks(txn, row->agent, row->session_id, effects->marks, err);
}

static bool use_mailbox(struct txn *txn, struct str agent, const struct mailbox_action *mailbox,
                        struct mailbox_receipt *receipt, struct error *err)
{
    bool was_taken = false;
    struct mailbox_message *message = NULL;
    if (mailbox->kind == MAILBOX_SEND)
        return agent_messages_send(txn, agent, mailbox, &was_taken, err) &&
               mailbox_receipt_for_sending(&txn->arena, mailbox->to, was_taken, receipt, err);
    return agent_messages_take(txn, agent, &message, err) &&
           mailbox_receipt_for_reading(&txn->arena, message, receipt, err);
}

bool agent_state_release(struct txn *txn, struct request_row *row,
                         const struct state_effects *effects, struct mailbox_receipt *receipt,
                         struct error *err)
{
    *receipt = (struct mailbox_receipt){.marks = effects->marks};
    if (effects->mailbox.kind && !use_mailbox(txn, row->agent, &effects->mailbox, receipt, err))
        return false;
    row->marks = receipt->marks;
    row->last_runs = effects->last_runs;
    return rule_state_set_marks(txn, row->agent, row->session_id, row->marks, err);
}

bool agent_state_end(struct txn *txn, const struct request_row *row, struct error *err)
{
    const bool went_ahead = status_went_ahead(row->status);
    if (row->has_shares && !rule_state_settle(txn, row->id, went_ahead, err))
        return false;
    /* The agent sees a job's output only now, so its marks last from now. */
    return !went_ahead ||
           ((row->attempt == 0 ||
             rule_state_set_marks(txn, row->agent, row->session_id, row->marks, err)) &&
            rule_state_pass_last_runs(txn, row->last_runs, row->status == STATUS_SUCCEEDED, err));
}

bool agent_state_result_has_marks(const struct request_row *row)
{
    return row->marks.count && status_went_ahead(row->status);
}

bool agent_state_read_result(struct txn *txn, const struct request_row *row, struct str session,
                             struct error *err)
{
    return !agent_state_result_has_marks(row) ||
           rule_state_set_marks(txn, row->agent, session.len ? session : row->session_id,
                                row->marks, err);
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
