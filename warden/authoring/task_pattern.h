/* task_pattern - which of a request's parameters its session's task vouches for, and the `from`
 * conditions that would hold for the most approved requests.
 *
 * A pattern leaves no address, URL or path open: each is in the task, or is absent.
 */
#pragma once
#include "warden/policy/tool.h"

/* A bit for each parameter, in the order of their declarations. */
struct task_pattern {
    uint64_t vouched, absent;
};

struct task_patterns {
    struct task_pattern *items;
    size_t count;
};

/* `parameters` is JSON, as in an action. *out is zeroed if no pattern fits them. */
MUST_CHECK bool task_pattern_find(const struct tool *tool, const struct scope *scope,
                                  struct str parameters, struct str task, struct task_pattern *out,
                                  struct error *err);
bool task_pattern_holds(struct task_pattern pattern, struct task_pattern request);
/* The one that holds the most of `approved` and none of `barred`. Returns how many that is. */
int64_t task_pattern_choose(struct task_patterns approved, struct task_patterns barred,
                            struct task_pattern *out);
/* Its condition on the parameter with this index, as YAML; or NULL. */
const char *task_pattern_condition(struct task_pattern pattern, size_t index);
