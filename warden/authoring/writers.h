/* writers - which files some program has written to and not yet closed, by inotify.
 *
 * It knows only of writes made on this machine since the file's folder was first watched.
 * A file stays held when it is renamed, and when the kernel drops events, until a close is seen.
 *
 * Memory:  start with writers_open(), end with writers_close().
 */
#pragma once
#include "common/base.h"

struct writers {
    int fd; /* -1 if the system has no inotify to spare */
    struct open_file *files;
    uint32_t renaming; /* the cookie of a held file that has left its old name, or 0 */
};

void writers_open(struct writers *writers);
void writers_close(struct writers *writers);
/* Watches a folder, or the folder that holds a file. */
void writers_watch(struct writers *writers, const char *path);
void writers_update(struct writers *writers); /* takes in what has happened since */
bool writers_hold(struct writers *writers, const char *path);
