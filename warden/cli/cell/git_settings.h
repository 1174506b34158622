/* git_settings - copies of git's settings without their credentials, to mount over the real ones.
 *
 * git cannot do without its settings, so they cannot be hidden. But they may hold a token: in a
 * remote's URL, a header, a helper's script or a setting named for it.
 *
 * Trust:   the folder is hostile. No link in it is followed: what one leads to is not ours to show.
 * Errors:  ERR_INVALID if the folder cannot be searched whole, or a credential cannot be covered.
 */
#pragma once
#include "common/arena.h"

struct git_settings {
    struct git_settings_file {
        struct str path; /* from the top of the folder */
        struct str text; /* without the credentials */
        struct str copy; /* the file that has that text */
    } * files;
    size_t count;
};

/* For each repository in `folder` whose settings hold a credential: its own, submodules, nested
 * checkouts and bare ones. The copies are written into `run_folder`. */
MUST_CHECK bool git_settings_clean(struct arena *arena, struct str folder, struct str run_folder,
                                   struct git_settings *out, struct error *err);
