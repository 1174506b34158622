/* profile - what is known of a coding agent (agents.yaml), and the home folder that it starts with.
 */
#pragma once
#include "warden/cli/cell/cell.h"

/* By the last part of the command's path. *out is NULL for any other program. */
MUST_CHECK bool profile_find(struct arena *arena, const char *command, const struct node **out,
                             struct error *err);
/* The first of its models whose key is in our environment, or else the first. */
MUST_CHECK bool profile_model(struct arena *arena, const struct node *profile,
                              const struct node **out, struct error *err);

/* Writes into a run's folder what the cell is given beside the staged folder, and sets the plan's
 * `home`, `hook` and what it has for git. */
MUST_CHECK bool profile_write_files(struct arena *arena, struct str run_folder,
                                    struct cell_plan *plan, struct error *err);
