/* review - make one request of a run's changes, have it decided, and apply them if it is allowed.
 *
 * Errors:  say why nothing was applied. The changes are then still staged.
 */
#pragma once
#include "warden/cli/cell/decider.h"
#include "warden/cli/cell/staged.h"

/* Returns the exit code, and has told the person all that there is to know. */
int review_changes(struct staged *staged, const struct decider *decider);
/* Takes back the run's request, if one waits. A failure is only logged. */
void review_withdraw(struct arena *arena, struct record *record, const struct decider *decider);
/* Tells the person what they can do with changes that stay staged. */
void review_say_kept(const struct record *record);
