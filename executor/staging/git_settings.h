/* git_settings - git's settings without their credentials.
 *
 * git cannot do without its settings, so a job cannot simply be kept from them. But they may hold a
 * token: in a remote's URL, a header, a helper's script or a setting named for it.
 *
 * Trust:   the folder is hostile. No link is followed: what one leads to is not ours to show.
 * Errors:  any failure to read what may be settings.
 * Threads: any.
 */
#pragma once
#include "common/arena.h"

/* Whether a file of this name may be the settings of a repository, a submodule or a worktree. */
bool git_settings_is_name(struct str name);
/* `path` is absolute, and ends in such a name. Gives the text, which has no NUL; or the zeroed str
 * if the file is not git's or holds no credential. */
MUST_CHECK bool git_settings_clean(struct str path, struct arena *arena, struct str *out,
                                   struct error *err);
