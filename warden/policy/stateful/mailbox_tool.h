/* mailbox_tool - a `run` of the kind `message` or `inbox`, which the warden carries out itself.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/policy/run/template.h"

struct mailbox_tool {
    enum mailbox_kind kind;
    const struct node *node;
    struct template to, text; /* MAILBOX_SEND */
};

/* *out stays NULL if `run` is, or is of another kind. */
MUST_CHECK bool mailbox_tool_load(struct arena *arena, const struct parameter *parameters,
                                  const struct node *run, const struct mailbox_tool **out,
                                  struct error *err);
/* Once the agents are loaded: whoever it names can read messages. `tool` may be NULL. */
MUST_CHECK bool mailbox_tool_check(const struct rules *rules, const struct mailbox_tool *tool,
                                   struct error *err);
/* All of *out but its marks. */
MUST_CHECK bool mailbox_tool_fill(struct arena *arena, const struct rules *rules,
                                  const struct mailbox_tool *tool, const struct value *parameters,
                                  const struct scope *scope, struct mailbox_action *out,
                                  struct error *err);
/* Writes an action's member "run". */
MUST_CHECK bool mailbox_tool_put(struct arena *arena, struct buf *out, const struct rules *rules,
                                 const struct mailbox_tool *tool, const struct value *parameters,
                                 const struct scope *scope, struct error *err);
