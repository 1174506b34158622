/* example - a rule's `examples`, tried while the file loads. Agents and hours play no part. */
#pragma once
#include "warden/policy/rule.h"
#include "warden/policy/tool.h"

/* `tools` are those that the rule names, and the rule is the last of each one's rules. `map` may be
 * NULL. Errors start with the example's place in the file. */
MUST_CHECK bool example_try_all(const struct node *map, struct tool *const *tools, size_t count,
                                struct error *err);
