/* sequence - a rule's `after` or `until`: how another tool's last run in the session has ended.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "common/clock.h"
#include "warden/policy/rules.h"
#include "warden/policy/stateful/facts.h"

/* How long a run counts at most, and how long a mark that has ended is kept for a longer `for`. */
#define STATE_KEPT_MS (30 * DAY_MS)

struct sequence {
    struct str tool;
    struct str_list same; /* parameters that both tools have */
    int64_t within_ms;    /* 0: however long ago */
    bool is_until;
};

/* From the rule's map. *out stays NULL if it has neither key. */
MUST_CHECK bool sequence_load(struct arena *arena, const struct rules *rules,
                              const struct node *map, const struct tool *tool,
                              const struct rule *rule, const struct sequence **out,
                              struct error *err);
/* `parameters` are those of either tool. */
MUST_CHECK bool sequence_key(const struct sequence *sequence, const struct state_owner *owner,
                             const struct value *parameters, struct digest *out, struct error *err);
bool sequence_holds(const struct sequence *sequence, const struct last_run *last, int64_t now_ms);
/* Adds a sentence, after a space, on what holds when the sequence does. */
void sequence_explain(struct buf *out, const struct sequence *sequence);
