/* settings - how `warden dev` tells its children, and the user's shell, where everything is.
 *
 * The settings that place the stack replace the user's in our own environment, and a settings file
 * is left out: it may be about a real installation. Any other WARDEN_* variable passes through.
 *
 * Threads: changes the environment, so no other thread may run.
 */
#pragma once
#include "common/arena.h"
#include "warden/cli/dev/ports.h"

#define SETTINGS_OWNER "WARDEN_POSTGRES_OWNER"

/* Also refuses a bad value in a variable that passes through. `owner` is the value for
 * SETTINGS_OWNER, which stays out of the environment that servers inherit. */
MUST_CHECK bool settings_apply(struct arena *arena, const struct ports *ports, const char *rules,
                               struct str *owner, struct error *err);
MUST_CHECK bool settings_set(const char *name, const char *value, struct error *err);
MUST_CHECK bool settings_drop(struct arena *arena, bool (*is_foreign)(struct str name),
                              struct error *err);
/* The connection strings of the warden's role and of the tables' owner, for a URL's `address`. */
MUST_CHECK bool settings_find_roles(struct arena *arena, const char *address, struct str *server,
                                    struct str *owner, struct error *err);
/* Gives that login for Kafka to the children that start from now on. */
MUST_CHECK bool settings_log_in(const char *name, struct error *err);
/* What Kafka knows this run's clients by. */
const char *settings_client_id(void);

void settings_add_export(struct buf *out, const char *name, struct str value); /* a line of sh */
/* Writes FOLDER_ENV, which says that the stack is ready. */
MUST_CHECK bool settings_export(struct arena *arena, struct str owner, struct error *err);
