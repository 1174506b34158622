/* writers - which files some program has written to and not yet closed, by inotify.
 *
 * It knows only of writes made on this machine since the file's folder was first watched.
 *
 * Memory:  start with writers_open(), end with writers_close().
 */
#pragma once
#include "common/base.h"

#include <limits.h>

struct writers {
    int fd; /* -1 if the system has no inotify to spare */
    struct open_file {
        int folder; /* its watch */
        char name[NAME_MAX + 1];
    } files[256];
    size_t count;
};

void writers_open(struct writers *writers);
void writers_close(struct writers *writers);
/* Watches a folder, or the folder that holds a file. */
void writers_watch(struct writers *writers, const char *path);
void writers_update(struct writers *writers);
bool writers_hold(struct writers *writers, const char *path);
