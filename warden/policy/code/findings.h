/* findings - what Python source imports and calls, as a job in a sandbox found it.
 *
 * Findings do not depend on the rules, so they stay good when those change.
 * executor/tools/inspect_python.py has their form; those of a check that failed are {"failed":
 * WHY}.
 *
 * Trust:   the names in them are hostile.
 * Memory:  everything lives in the arena.
 */
#pragma once
#include "warden/policy/tool.h"

/* The action that finds them. Its sandbox has no permissions. */
MUST_CHECK bool findings_action(struct arena *arena, const struct tool *tool,
                                const struct value *parameters, const struct scope *scope,
                                const struct action **out, struct error *err);

/* `report` is that job's report or result, or NULL if it has none. */
struct str findings_from_report(const struct json *report);
/* The check was not carried out, which is no fault of the code. */
bool findings_are_missing(struct str text);

/* ERR_INVALID if the code does not parse, ERR_INTERNAL if the check failed. */
MUST_CHECK bool findings_read(struct arena *arena, struct str text, const struct json **out,
                              struct error *err);
