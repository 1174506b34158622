#include "warden/authoring/writers.h"

#include "common/log.h"
#include "warden/policy/set/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#define EVENTS \
    (IN_MODIFY | IN_CLOSE_WRITE | IN_MOVED_FROM | IN_MOVED_TO | IN_DELETE | IN_EXCL_UNLINK)

void writers_open(struct writers *writers)
{
    writers->count = 0;
    writers->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (writers->fd < 0)
        log_warning("inotify is not available, so a rule file that is still open cannot be told");
}

void writers_close(struct writers *writers)
{
    closep(&writers->fd);
    writers->fd = -1;
}

/* Watching a folder again gives the same watch. It is -1 for what is not there. */
static struct open_file locate(const struct writers *writers, const char *path)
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
    file.folder = inotify_add_watch(writers->fd, real, EVENTS);
    return file;
}

void writers_watch(struct writers *writers, const char *path)
{
    locate(writers, path);
}

static size_t find(const struct writers *writers, int folder, const char *name)
{
    size_t i = 0;
    while (i < writers->count &&
           (writers->files[i].folder != folder || strcmp(writers->files[i].name, name) != 0))
        i++;
    return i;
}

static void note(struct writers *writers, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        writers->count = 0; /* closes were lost, and nothing else would end the wait for them */
    if (event->len == 0)
        return;
    const size_t i = find(writers, event->wd, event->name);
    if (!(event->mask & IN_MODIFY)) {
        if (i < writers->count)
            writers->files[i] = writers->files[--writers->count];
    } else if (i == writers->count && i < ARRAY_LEN(writers->files)) {
        struct open_file *file = &writers->files[writers->count++];
        file->folder = event->wd;
        snprintf(file->name, sizeof file->name, "%s", event->name);
    }
}

void writers_update(struct writers *writers)
{
    _Alignas(struct inotify_event) char events[4 * KIB];
    for (ssize_t len = 0; (len = read(writers->fd, events, sizeof events)) > 0;) {
        for (size_t at = 0; at < (size_t)len;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            note(writers, event);
            at += sizeof *event + event->len;
        }
    }
}

bool writers_hold(struct writers *writers, const char *path)
{
    const struct open_file file = locate(writers, path);
    return find(writers, file.folder, file.name) < writers->count;
}
