#include "executor/launcher/unix_sockets.h"

#include "executor/sandbox/container/channel.h"
#include "executor/system/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define SOCKET_LIST "/proc/self/net/unix"

static bool has_read_only_mount(const struct sandbox_spec *spec)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (!spec->mounts[i].write)
            return true;
    return false;
}

static void add_places(const struct sandbox_spec *spec, struct str socket, struct buf *out)
{
    for (const struct sandbox_mount *mount = spec->mounts; mount < spec->mounts + spec->mount_count;
         mount++) {
        if (mount->write || !sandbox_spec_lies_in(socket, mount->host))
            continue;
        const struct str rest = str_skip(socket, str_is(mount->host, "/") ? 0 : mount->host.len);
        char place[2 * PATH_MAX];
        snprintf(place, sizeof place, "%s%.*s", mount->at.ptr, STR_ARG(rest));
        if (sandbox_spec_mount_of(spec, str_from(place)) == mount) {
            buf_add_text(out, place);
            buf_add_byte(out, '\0');
        }
    }
}

/* The eighth field of a line is the name that the socket was bound to. */
static bool add_bound(const struct sandbox_spec *spec, struct buf *out, struct error *err)
{
    FILE *list = fopen(SOCKET_LIST, "re");
    if (!list)
        return fail_errno(err, "cannot read " SOCKET_LIST);
    char line[PATH_MAX], name[PATH_MAX], real[PATH_MAX];
    while (fgets(line, sizeof line, list))
        if (sscanf(line, "%*s %*s %*s %*s %*s %*s %*s %4095[^\n]", name) == 1 && name[0] == '/' &&
            realpath(name, real))
            add_places(spec, str_from(real), out);
    const bool whole = !ferror(list);
    return (fclose(list) == 0 && whole) || fail_errno(err, "cannot read " SOCKET_LIST);
}

bool unix_sockets_find(const struct sandbox_spec *spec, int *file, struct error *err)
{
    CLEANUP(buf_release) struct buf found = buf_with_limit(16 * MIB);
    struct str paths;
    return (!has_read_only_mount(spec) || add_bound(spec, &found, err)) &&
           buf_finish(&found, &paths, err) && channel_pack(paths, file, err);
}

bool unix_sockets_cover(struct str paths, struct error *err)
{
    for (struct str path; str_cut(paths, '\0', &path, &paths);) {
        struct stat status;
        CLEANUP(closep) const int found = beneath_root(path.ptr, O_PATH);
        if (found < 0 || (fstat(found, &status) == 0 && !S_ISSOCK(status.st_mode)))
            continue; /* gone, closed to the job, or covered already */
        CLEANUP(closep)
        const int nothing = open_tree(AT_FDCWD, "/dev/null", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
        if (nothing < 0 || move_mount(nothing, "", found, "",
                                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
            return fail_errno(err, "cannot hide the socket %s", path.ptr);
    }
    return true;
}
