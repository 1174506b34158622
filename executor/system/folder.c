#include "executor/system/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

DIR *folder_list(int parent, const char *path)
{
    return folder_list_open(openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

DIR *folder_list_open(int fd)
{
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        closep(&fd);
    return listing;
}

const struct dirent *folder_next(DIR *listing)
{
    if (!listing)
        return NULL;
    errno = 0;
    const struct dirent *entry = readdir(listing);
    while (entry && !folder_is_entry(entry))
        entry = readdir(listing);
    return entry;
}

int folder_is_entry(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}
