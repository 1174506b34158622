/* tool - one entry of `tools`, and the action that a use of it amounts to.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/names.h"
#include "warden/policy/policy.h"
#include "warden/policy/prefix_filter.h"
#include "warden/policy/sources/trusted.h"

struct mcp_servers;

struct tool {
    struct str name, description;
    struct parameter parameters; /* an object */
    const struct run *run;       /* NULL if the caller does the work */
    const struct sandbox_spec *sandbox;
    struct str pool;
    bool idempotent;
    bool is_contained;          /* its jobs can leave nothing behind but staged changes */
    bool writes_directly;       /* by a mount with `write: true`, or as its caller does the work */
    bool has_layer;             /* they see a staged mount or a workspace */
    bool applies;               /* it makes staged changes real */
    struct str_list rule_files; /* if it applies: the paths by which it could reach the rule set */
    struct str_list mask;       /* patterns for the output filter */
    struct dry_run *dry_runs;   /* its `preview`: the first that the rules allow is run */
    size_t dry_run_count;

    const struct mailbox_tool *mailbox; /* in place of `run`: the warden does the work */
    struct str_list marks;              /* sorted */
    struct trusted_fields trusted;
    const struct stateful_config *stateful;

    struct names agents; /* those that have it, sorted */
    struct rule *rules;  /* those that name it, sorted by id */
    size_t rule_count;
    struct prefix_filter prefix_filter;
    const struct tool
        *watching; /* NULL, or the same with its watched rules too: see watch_mode.h */
};

/* `map` is a value of `tools`, and its key is the name. */
MUST_CHECK bool tool_load(struct arena *arena, const struct programs *programs,
                          const struct mcp_servers *servers, const struct node *map,
                          struct tool *out, struct error *err);
/* For a rule that `covers_all`: text that a shell may read, though we cannot, is no longer invalid.
 */
void tool_take_unsplit_commands(struct tool *tool);
/* A tool that changes a file has to know what an agent could not see of it. So each gets the masks
 * of all tools that reach the same files. */
MUST_CHECK bool tool_share_masks(struct arena *arena, struct tool *tools, size_t count,
                                 struct error *err);
/* The tool as it is for a caller that does the work: with no job, and so with no sandbox. One that
 * applies changes keeps its `run`: its caller is whoever started a cell, and reports the changes.
 */
MUST_CHECK bool tool_for_caller(struct arena *arena, const struct tool *tool,
                                const struct tool **out, struct error *err);
MUST_CHECK bool tool_action(struct arena *arena, const struct tool *tool,
                            const struct value *parameters, const struct scope *scope,
                            struct action *out, struct error *err);
/* For SQL that no trial can tell more of; else NULL. */
const struct json *tool_known_changes(const struct tool *tool, const struct value *parameters);
/* The action that lists the changes which that one would see or make. The tool has a layer, or runs
 * SQL. */
MUST_CHECK bool tool_changes_trial(struct arena *arena, const struct tool *tool,
                                   const struct value *parameters, const struct scope *scope,
                                   const struct action **out, struct error *err);
