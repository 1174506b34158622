/* beneath - open a relative path without leaving its folder or following any link.
 *
 * Errors:  -1, with errno set; ELOOP for a link.
 */
#pragma once

/* A file that it creates gets mode 0666, less the umask. */
int beneath_open(int folder, const char *path, int flags);
/* The same for an absolute path. */
int beneath_root(const char *path, int flags);

enum beneath_missing { BENEATH_FAIL, BENEATH_MAKE };
/* Opens the folder that holds the path's last segment, and points *name at that segment. */
int beneath_parent(int folder, const char *path, enum beneath_missing missing, const char **name);
