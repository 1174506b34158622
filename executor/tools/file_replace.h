/* file_replace - give a file new content, all of it or none.
 *
 * The content is written beside the file, and then takes its name.
 *
 * Errors:  false, with errno set; ESTALE if somebody else has changed the file meanwhile.
 */
#pragma once
#include "executor/tools/file_ipc.h"

#include <sys/stat.h>

struct replaced {
    int folder;
    const char *name;
    int fd;             /* open to read and write, or -1 if there is no such file */
    struct stat status; /* from before it was read */
};

/* Carries out a FILE_IPC_REPLACE, whose text is on standard input. */
MUST_CHECK bool file_replace(const struct replaced *old, const struct file_ipc_command *command);
