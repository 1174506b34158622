/* lint - what loads, but is unlikely to be meant. docs/authoring.md lists the warnings.
 *
 * Memory:  warnings live in the arena, and point into the rules.
 * Errors:  only for lack of memory.
 */
#pragma once
#include "warden/policy/rules.h"

struct lint_warning {
    const struct node *place;
    const char *code;
    struct str text;
};

/* Set the first three. */
struct lint {
    struct arena *arena;
    const struct rules *rules;
    bool in_packs; /* warn of places in built-in packs too */

    struct lint_warning *warnings; /* by file and place */
    size_t count;
};

MUST_CHECK bool lint_all(struct lint *lint, struct error *err);

/* For the checks. It leaves out a warning that is there already, or that a comment accepts. */
MUST_CHECK bool lint_warn(struct lint *lint, const struct node *place, const char *code,
                          struct error *err, const char *format, ...) PRINTF(5, 6);

/* The checks. `declaration` is the tool's entry of `tools`. */
typedef bool lint_check(struct lint *lint, const struct tool *tool, const struct node *declaration,
                        struct error *err);
MUST_CHECK lint_check lint_reach, lint_shells, lint_patterns, lint_placeholders, lint_sql,
    lint_staging, lint_trusted, lint_names;
