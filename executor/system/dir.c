#include "executor/system/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

DIR *dir_list(int parent, const char *path)
{
    return dir_list_open(openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

DIR *dir_list_open(int fd)
{
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        closep(&fd);
    return listing;
}

const struct dirent *dir_next(DIR *listing)
{
    if (!listing)
        return NULL;
    errno = 0;
    const struct dirent *entry = readdir(listing);
    while (entry && !dir_is_entry(entry))
        entry = readdir(listing);
    return entry;
}

int dir_is_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}
