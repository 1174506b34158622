/* state_query - the part of one decision that depends on earlier requests, or that later ones need.
 *
 * Without facts it collects the questions, and the verdict does not count. With them it holds each
 * rule's `marked`, `after`, `until` and `over` against them, and collects the effects.
 *
 * Errors:  mean "cannot be evaluated". A fact that is missing is one.
 */
#pragma once
#include "warden/policy/match.h"
#include "warden/policy/tool.h"

/* Set the first four. */
struct state_query {
    const struct tool *tool;
    const struct state_facts *facts; /* may be NULL */
    int64_t now_ms;
    struct state_facts wanted; /* its owner */

    bool is_needed;
    const char *miss; /* the key that kept the last rule from matching, or NULL */
    int64_t total;    /* the highest that its `over` came to, with this request; else -1 */
    struct reservation *reservations;
    size_t reservation_count;
    struct str_list marks, marks_of_denial;
};

/* Before the rules are gone through, which may be twice. */
void state_query_start_over(struct state_query *query);
/* match_rule(), for a rule that may be stateful. */
MUST_CHECK bool state_query_match(struct state_query *query, struct match *match,
                                  const struct rule *rule, struct match_result *out,
                                  struct error *err);
/* Gives the decision its effects or, without facts, makes it a deny that asks for them. */
MUST_CHECK bool state_query_finish(struct state_query *query, const struct match *match,
                                   struct decision *decision, struct error *err);

/* Makes it a deny with a `lookup`, which it returns. One that it has already is kept. */
struct state_facts *state_query_ask(struct arena *arena, const struct state_facts *wanted,
                                    struct decision *decision, struct error *err);
MUST_CHECK bool state_query_ask_total(struct arena *arena, struct state_facts *wanted,
                                      struct digest key, struct error *err);
MUST_CHECK bool state_query_total(const struct state_facts *facts, struct digest key,
                                  int64_t *amount, struct error *err);
struct state_owner state_query_owner(const struct agent *agent, const struct request *request);
