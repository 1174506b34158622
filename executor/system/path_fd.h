/* path_fd - look at what a path names before opening it, with no race between the two.
 *
 * Errors:  -1 or false, with errno set.
 */
#pragma once
#include "common/base.h"

#include <sys/stat.h>

/* An O_PATH descriptor, which opens nothing, of a path beneath `folder`. A link at its end gives
 * the link itself, and one before that ELOOP. */
int path_fd_find(int folder, const char *path, struct stat *status);
/* A path that leads to it, for the calls that take no such descriptor. */
struct path_fd_path {
    char text[32];
};
struct path_fd_path path_fd_path(int handle);
/* For reading. The caller has seen that it is a plain file or a folder. */
int path_fd_open(int handle);
/* Lets its owner read a file, or read and enter a folder. */
MUST_CHECK bool path_fd_unlock(int handle, const struct stat *status);
