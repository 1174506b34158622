#include "warden/server/file_watch.h"

#include "common/log.h"
#include "warden/policy/set/source.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#define EVENTS \
    (IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_FROM | IN_MOVED_TO | IN_DELETE | IN_EXCL_UNLINK)

struct open_file {
    int folder; /* its watch */
    char name[NAME_MAX + 1];
    struct open_file *next;
};

void file_watch_open(struct file_watch *watch)
{
    *watch = (struct file_watch){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
    if (watch->fd < 0)
        log_warning("inotify is not available, so a rule file that is still open cannot be told");
}

static void forget(struct open_file **link)
{
    struct open_file *file = *link;
    *link = file->next;
    free(file);
}

void file_watch_close(struct file_watch *watch)
{
    while (watch->files)
        forget(&watch->files);
    closep(&watch->fd);
    watch->fd = -1;
}

/* Watching a folder again gives the same watch. It is -1 for what is not there. */
static struct open_file locate(const struct file_watch *watch, const char *path)
{
    struct open_file file = {.folder = -1};
    CLEANUP(freep) char *real = realpath(path, NULL);
    char *slash = real ? strrchr(real, '/') : NULL;
    if (!slash)
        return file;
    if (!source_is_folder(real)) {
        snprintf(file.name, sizeof file.name, "%s", slash + 1);
        slash[1] = '\0';
    }
    file.folder = inotify_add_watch(watch->fd, real, EVENTS);
    return file;
}

void file_watch_add(struct file_watch *watch, const char *path)
{
    locate(watch, path);
}

/* The link to the file, or else the NULL at the end of the list. */
static struct open_file **find(struct file_watch *watch, int folder, const char *name)
{
    struct open_file **link = &watch->files;
    while (*link && ((*link)->folder != folder || strcmp((*link)->name, name) != 0))
        link = &(*link)->next;
    return link;
}

static void note(struct file_watch *watch, const struct inotify_event *event)
{
    if (event->len == 0)
        return;
    struct open_file **link = find(watch, event->wd, event->name);
    const bool is_open = (event->mask & IN_MODIFY) ||
                         ((event->mask & IN_MOVED_TO) && event->cookie == watch->renaming);
    if (*link && (event->mask & IN_MOVED_FROM))
        watch->renaming = event->cookie;
    if (*link && !is_open)
        forget(link);
    if (!is_open || *link)
        return;
    *link = calloc(1, sizeof **link);
    if (!*link) {
        log_warning("there is no memory to note that %s is being written", event->name);
        return;
    }
    (*link)->folder = event->wd;
    snprintf((*link)->name, sizeof(*link)->name, "%s", event->name);
}

void file_watch_update(struct file_watch *watch)
{
    _Alignas(struct inotify_event) char events[4 * KIB];
    for (ssize_t len = 0; (len = read(watch->fd, events, sizeof events)) > 0;) {
        for (size_t at = 0; at < (size_t)len;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            note(watch, event);
            at += sizeof *event + event->len;
        }
    }
}

bool file_watch_is_open(struct file_watch *watch, const char *path)
{
    const struct open_file file = locate(watch, path);
    return *find(watch, file.folder, file.name) != NULL;
}
