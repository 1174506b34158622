/* match - hold one rule's `when` and `unless` against a request's parameters.
 *
 * A request falls into cases, each judged alone: one for every part of its command or SQL, one for
 * every combination of parts if it has several commands, and just one if it has none.
 *
 * Errors:  mean "cannot be evaluated".
 */
#pragma once
#include "warden/policy/code/code_condition.h"
#include "warden/policy/rule.h"

/* A request under judgement. */
struct match {
    struct arena *arena;
    const struct scope *scope;
    const struct value *parameters;
    size_t case_count;
    bool *covered;             /* for each case: some allow or ask rule has covered it */
    struct code_judging *code; /* of the rule that was matched last. The caller sets `findings` */
    struct trace *trace;       /* or NULL; for whoever goes through the rules */
    /* The caller sets this too. While it is NULL, each `changes` is taken to hold. */
    const struct json *changes;
    const bool *files_allowed; /* for each case, by the rule with `files` that was judged last */
    struct sources_search *sources; /* the caller sets this too, for rules with `from` */
};

/* What one rule made of it. */
struct match_result {
    bool matches; /* a case at least */
    bool covers;  /* a case at least */
    size_t first; /* of those that it matches */
    size_t cases; /* how many it matches. Counted to the end only for a stateful rule */
};

MUST_CHECK bool match_begin(struct arena *arena, const struct scope *scope,
                            const struct value *parameters, struct trace *trace, struct match *out,
                            struct error *err);
MUST_CHECK bool match_rule(struct match *match, const struct rule *rule, struct match_result *out,
                           struct error *err);
/* Whether the rule that was matched last took for granted what only a trial can tell. */
bool match_is_assumed(const struct match *match, const struct rule *rule);
bool match_all_covered(const struct match *match);
/* For a reason: the commands of the first case that is not covered. Nothing if there are none. */
void match_describe_uncovered(struct buf *out, const struct match *match);
void match_describe_case(struct buf *out, const struct match *match, size_t case_number);
/* False, with nothing added, for a value that has no parts. */
bool match_describe_part(struct buf *out, const struct value *value, size_t part);

/* All that stands between a rule and one case, where match_rule() stops at the first thing. */
struct match_finding {
    struct match_miss {
        struct miss miss;
        size_t part;
    } * misses; /* one for each condition of `when` that is false */
    size_t miss_count;
    const struct clause *exception; /* one of `unless` that holds, or NULL */
    const struct node *changes;     /* the key of `changes` that does not hold, or NULL */
    struct str gap; /* of a rule that matches: what it would have to name to cover the case */
};
/* For a trace. It changes nothing in the match, and uses no memory but `arena`. */
MUST_CHECK bool match_examine(const struct match *match, const struct rule *rule,
                              size_t case_number, struct arena *arena, struct match_finding *out,
                              struct error *err);
