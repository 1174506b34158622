/* writer - the process that carries out a plan, whole or not at all.
 *
 * It builds what is new under temporary names, each beside its place. Then it renames the old
 * aside and the new into place, and checks that what it moved is what the plan expected. The
 * journal's name says how far it has come, so that the next writer can go on after a crash:
 *
 *     plan                     nothing has been touched
 *     preparing                there may be temporary files: remove them
 *     swapping, and `reverse`  rename everything back, and then as for `preparing`
 *     swapping alone           `reverse` has become the record, which commits: remove the old
 *
 * Trust:   the real folders may change meanwhile (entry.h). What somebody else has written there
 *          is never removed.
 */
#pragma once
#include "common/error.h"

#define WRITER_COMMAND "write-changes"
#define WRITER_PLAN "plan"
#define WRITER_PREPARING "preparing"
#define WRITER_SWAPPING "swapping"
#define WRITER_REVERSE "reverse"
/* In each root's layer, the first is renamed to the second once the plan is committed. */
#define WRITER_APPLYING "applying"
#define WRITER_APPLIED "applied"

/* Carries out the plan in this folder if there is one, and clears up whatever journal is there.
 * The caller has the folder's lock. */
MUST_CHECK bool writer_run(int folder, struct error *err);
