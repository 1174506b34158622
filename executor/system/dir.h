/* dir - list a folder's entries, without "." and "..".
 *
 * Memory:  CLEANUP(closedirp) DIR *listing = dir_list(...).
 * Errors:  NULL, with errno set.
 */
#pragma once
#include "common/base.h"

#include <dirent.h>

DEFINE_CLEANUP(DIR *, closedir)

/* `parent` is a descriptor or AT_FDCWD. A link at the end of the path is not followed. */
DIR *dir_list(int parent, const char *path);
/* The same for a folder that is open for reading. Takes the descriptor over; -1 is fine. */
DIR *dir_list_open(int fd);
/* At the end, NULL with errno 0. A NULL listing has no entries, and leaves errno alone. */
const struct dirent *dir_next(DIR *listing);
/* The same choice, for scandirat(). */
int dir_is_entry(const struct dirent *entry);
