/* cases - a file of requests with the verdicts that they should get. See docs/authoring.md.
 *
 * Memory:  cases live in the arena, and point into the nodes and the rules.
 * Errors:  ERR_INVALID, starting with the place in the file.
 */
#pragma once
#include "warden/policy/rules.h"
#include "warden/policy/stateful/local_state.h"

struct rule_case {
    const struct node *node;
    struct str name; /* may be empty */
    const struct agent *agent;
    struct request request;
    struct str malformed;       /* why a raw request is no request; else empty */
    const struct json *changes; /* or NULL */
    struct str task;
    int64_t now_ms, times;
    enum run_outcome if_allowed, if_asked;
    enum verdict verdict;
};

struct rule_cases {
    struct rule_case *items;
    size_t count;
};

/* `now_ms` is for cases that name no time. */
MUST_CHECK bool cases_load(struct arena *arena, const struct rules *rules, const struct node *root,
                           int64_t now_ms, struct rule_cases *out, struct error *err);
/* Fails with what was expected and what came. */
MUST_CHECK bool cases_compare(const struct rule_case *c, const struct decision *decision,
                              struct error *err);
