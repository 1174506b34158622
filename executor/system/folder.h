/* folder - list a folder's entries, without "." and "..".
 *
 * Memory:  CLEANUP(closedirp) DIR *listing = folder_list(...).
 * Errors:  NULL, with errno set.
 */
#pragma once
#include "common/base.h"

#include <dirent.h>

DEFINE_CLEANUP(DIR *, closedir)

/* `parent` is a descriptor or AT_FDCWD. A link at the end of the path is not followed. */
DIR *folder_list(int parent, const char *path);
/* The same for a folder that is open for reading. Takes the descriptor over; -1 is fine. */
DIR *folder_list_open(int fd);
/* At the end, NULL with errno 0. A NULL listing has no entries, and leaves errno alone. */
const struct dirent *folder_next(DIR *listing);
/* The same choice, for scandirat(). */
int folder_is_entry(const struct dirent *entry);
