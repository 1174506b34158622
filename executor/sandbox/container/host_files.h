/* host_files - what the host's programs need besides /usr: some files of /etc, and the toolchains
 * that are installed elsewhere. The executor lists them once, and every sandbox gets them.
 *
 * Trust:   only the named parts of a toolchain's own folder are listed, never what lies beside
 *          them, and of /etc only what every user may read.
 */
#pragma once
#include "common/arena.h"

#define HOST_FILES_TOOLS "/job/tools"
#define HOST_FILES_BIN HOST_FILES_TOOLS "/bin" /* links to the toolchains' programs */
#define HOST_FILES_SYSTEM_PATH "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
enum { HOST_FILES_MAX = 96 };

/* A NUL follows both. */
struct host_file {
    struct str at;     /* in the sandbox */
    struct str source; /* to mount there, read-only, with no link in it; or a link's target */
    bool is_link;
};

/* By our own PATH, HOME and RUSTUP_HOME. The list is bytes, so that it can be sent. */
MUST_CHECK bool host_files_find(struct arena *arena, struct str *list, struct error *err);
/* Takes the first off the list. False at its end. */
bool host_files_next(struct str *list, struct host_file *out);
