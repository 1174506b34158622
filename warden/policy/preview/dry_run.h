/* dry_run - a tool's `preview`: the uses of other tools that show what a request would do.
 *
 * Errors:  ERR_INVALID; while loading, starting with the place in the file.
 */
#pragma once
#include "warden/policy/run/template.h"
#include "warden/policy/tool.h"

struct dry_run {
    const struct tool *tool;
    struct template *sources; /* for each of its parameters; one with no pieces gives nothing */
    struct str_list append;
    const struct node *subcommands; /* a map, or NULL */
    bool binds;                     /* it finds the same while nothing changes */
};

/* `map` is a value of `tools`, whose tool is loaded. So are all others. */
MUST_CHECK bool dry_run_load_all(struct arena *arena, const struct rules *rules,
                                 const struct node *map, struct tool *tool, struct error *err);

/* For a tool with `preview: diff`, the entry of `tools` that this stands for: NAME.diff, with the
 * same parameters and with its folders read-only. Else *out is NULL. */
MUST_CHECK bool dry_run_diff_tool(struct arena *arena, const struct node *map,
                                  const struct node **out, struct error *err);
