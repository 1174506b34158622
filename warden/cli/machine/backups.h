/* backups - the backups of the service on one machine.
 *
 * Each is a folder in `backup.folder` that is named after its time, and gets that name only when it
 * is whole and on disk. Nothing else there is touched.
 */
#pragma once
#include "warden/cli/machine/machine.h"

/* Makes one while the servers run, and then removes those that are older than `backup.keep`. */
MUST_CHECK bool backups_add(struct machine *machine, struct error *err);
/* *made_at is 0 if there is none. */
MUST_CHECK bool backups_find_newest(const char *folder, int64_t *made_at, struct error *err);

/* The three steps of a restore, from the backup at the absolute `path`.
 * The first refuses one that is damaged or of another installation, and puts its settings in place
 * if this machine has none. */
MUST_CHECK bool backups_restore_settings(struct machine *machine, const char *path,
                                         struct error *err);
/* With Postgres stopped. The present database is moved aside, and missing checkpoints come back. */
MUST_CHECK bool backups_make_room(struct machine *machine, const char *path, struct error *err);
MUST_CHECK bool backups_restore_database(struct machine *machine, const char *path,
                                         struct error *err);
