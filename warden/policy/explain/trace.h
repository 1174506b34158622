/* trace - what the evaluator made of each rule, written down while it decides.
 *
 * Point `evidence.trace` at one. Each decision starts it afresh, and is the same with or without.
 *
 * Memory:  it lives in its own arena, which is not the decision's, and points into the rules.
 * Errors:  none. If the arena runs out, `is_cut` says so.
 */
#pragma once
#include "warden/policy/stateful/state_query.h"

enum trace_outcome {
    TRACE_MISSED,
    TRACE_MATCHED,
    TRACE_FAILED,    /* it could not be evaluated */
    TRACE_UNCHECKED, /* it matches if a trial says so, and there has been none */
};

enum { TRACE_PARTS_MAX = 64 };

/* Why a rule did not match, or does not cover what it matched. */
struct trace_note {
    const struct node *place;
    struct str text;
};

struct trace_rule {
    const struct rule *rule;
    enum trace_outcome outcome;

    /* The rest is filled in only for a detailed trace. */
    bool is_near;   /* it missed by one thing, and that is not the program of a command */
    uint64_t parts; /* a bit for each that it matched */
    struct trace_note *notes;
    size_t note_count;
};

/* What is judged alone, if the request has commands. */
struct trace_part {
    struct str text;
    bool is_covered;
};

/* Set the first two. */
struct trace {
    struct arena *arena;
    bool is_detailed;

    struct trace_rule *rules; /* of the tool; none if the request did not get as far */
    size_t rule_count;
    struct trace_part *parts;
    size_t part_count, parts_left_out;
    struct trace_note_list {
        struct str *items;
        size_t count;
    } sources; /* a sentence on each value that `from` was asked about */
    bool is_cut;
};

/* For the evaluator. */
void trace_restart(struct trace *trace);
/* Right after the rule was matched. `failure` is NULL unless it could not be evaluated. */
void trace_rule(struct trace *trace, const struct match *match, const struct rule *rule,
                const struct state_query *query, bool matched, const struct error *failure);
void trace_sources(struct trace *trace, struct sources_search *search); /* which may be NULL */
void trace_parts(struct trace *trace, const struct match *match);
