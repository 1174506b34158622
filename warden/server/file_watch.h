/* file_watch - which files some program has written to and not yet closed, by inotify.
 *
 * It knows only of writes made on this machine since the file's folder was first watched.
 * A file counts as open when it is renamed, and when the kernel drops events, until a close is
 * seen.
 *
 * Memory:  start with file_watch_open(), end with file_watch_close().
 */
#pragma once
#include "common/base.h"

struct file_watch {
    int fd; /* -1 if the system has no inotify to spare */
    struct open_file *files;
    uint32_t renaming; /* the cookie of an open file that has left its old name, or 0 */
};

void file_watch_open(struct file_watch *watch);
void file_watch_close(struct file_watch *watch);
/* Watches a folder, or the folder that holds a file. */
void file_watch_add(struct file_watch *watch, const char *path);
void file_watch_update(struct file_watch *watch); /* takes in what has happened since */
bool file_watch_is_open(struct file_watch *watch, const char *path);
