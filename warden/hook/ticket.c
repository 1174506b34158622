#include "warden/hook/ticket.h"

#include "common/io.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ID_MAX_BYTES = 128 };

static bool find_folder(struct arena *arena, struct str *out, struct error *err)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && state[0] == '/')
        return arena_printf(arena, out, err, "%s/warden/hooks", state);
    return !home || home[0] != '/' ||
           arena_printf(arena, out, err, "%s/.local/state/warden/hooks", home);
}

static bool is_old(const struct stat *file)
{
    return clock_now() - file->st_mtime * SECOND_MS > TICKET_LIFE_MS;
}

/* Opens and locks the file. With no O_CREAT, it is no error if there is none to be had. */
static bool lock(struct ticket *ticket, int flags, struct stat *file, struct error *err)
{
    for (;;) {
        CLEANUP(closep) int fd = open(ticket->path.ptr, flags | O_RDWR | O_CLOEXEC, 0600);
        if (fd < 0)
            return !(flags & O_CREAT) || fail_errno(err, "cannot create %s", ticket->path.ptr);
        if (flock(fd, LOCK_EX) != 0 || fstat(fd, file) != 0)
            return fail_errno(err, "cannot lock %s", ticket->path.ptr);
        if (file->st_nlink > 0) { /* else its last holder has used it up */
            ticket->fd = TAKE_FD(fd);
            return true;
        }
    }
}

static void release(void *ticket)
{
    closep(&((struct ticket *)ticket)->fd);
}

bool ticket_find(struct arena *arena, struct digest call, struct ticket **out, struct error *err)
{
    struct ticket *ticket = *out = ARENA_NEW(arena, struct ticket, 1, err);
    if (!ticket)
        return false;
    ticket->fd = -1;
    if (!arena_own(arena, release, ticket, err) || !find_folder(arena, &ticket->folder, err))
        return false;
    if (ticket->folder.len == 0)
        return true;
    struct stat file = {0};
    if (!arena_printf(arena, &ticket->path, err, "%s/%s", ticket->folder.ptr, call.hex) ||
        !lock(ticket, 0, &file, err))
        return false;
    if (ticket->fd < 0 || is_old(&file))
        return true;
    CLEANUP(buf_release) struct buf text = buf_with_limit(KIB);
    struct str id;
    if (!io_read_all(ticket->fd, &text, err) || !arena_copy_buf(arena, &text, &id, err))
        return fail_context(err, "%s", ticket->path.ptr);
    if (str_is_name(id, "-", ID_MAX_BYTES))
        ticket->request_id = id;
    return true;
}

static void remove_old(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    struct stat file;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &file, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(file.st_mode) && is_old(&file))
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
}

bool ticket_keep(struct ticket *ticket, struct error *err)
{
    if (ticket->folder.len == 0)
        return fail(err, ERR_INVALID, "neither HOME nor XDG_STATE_HOME is set");
    struct stat file;
    if (ticket->fd < 0 &&
        !(io_make_folders(ticket->folder.ptr, 0700, err) && lock(ticket, O_CREAT, &file, err)))
        return false;
    if (lseek(ticket->fd, 0, SEEK_SET) != 0 || ftruncate(ticket->fd, 0) != 0)
        return fail_errno(err, "cannot write %s", ticket->path.ptr);
    if (!io_write_all(ticket->fd, ticket->request_id, err))
        return false;
    remove_old(ticket->folder.ptr);
    return true;
}

bool ticket_use_up(struct ticket *ticket, struct error *err)
{
    CLEANUP(closep) const int fd = TAKE_FD(ticket->fd);
    return fd < 0 || unlink(ticket->path.ptr) == 0 ||
           fail_errno(err, "cannot remove %s", ticket->path.ptr);
}
