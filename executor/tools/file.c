/* file - read, write, list, delete or diff one path, beneath its mount and through no link.
 *
 * Path rules judge a path by its text, so it must lead nowhere else than it says.
 */
#include "common/io.h"
#include "common/text.h"
#include "executor/system/beneath.h"
#include "executor/system/folder.h"
#include "executor/tools/diff.h"
#include "executor/tools/process.h"
#include "executor/tools/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct target {
    int folder;
    const char *name;
    struct str content;
};

/* The actions leave errno set when they fail. */

/* O_NONBLOCK: opening a FIFO would wait for its other end. */
static int open_plain_file(const struct target *target, int flags)
{
    CLEANUP(closep) int fd = beneath_open(target->folder, target->name, flags | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    errno = S_ISDIR(status.st_mode) ? EISDIR : ENXIO;
    return S_ISREG(status.st_mode) ? TAKE_FD(fd) : -1;
}

static bool read_file(const struct target *target)
{
    CLEANUP(closep) const int fd = open_plain_file(target, O_RDONLY);
    if (fd < 0)
        return false;
    char chunk[64 * KIB];
    struct error ignored;
    ssize_t len;
    while ((len = read(fd, chunk, sizeof chunk)) > 0)
        if (!io_write_all(STDOUT_FILENO, (struct str){chunk, (size_t)len}, &ignored))
            return false;
    return len == 0;
}

static bool write_file(const struct target *target)
{
    struct error ignored;
    CLEANUP(closep) const int fd = open_plain_file(target, O_WRONLY | O_CREAT | O_TRUNC);
    return fd >= 0 && io_write_all(fd, target->content, &ignored) && fdatasync(fd) == 0;
}

static bool delete_file(const struct target *target)
{
    return unlinkat(target->folder, target->name, 0) == 0;
}

/* A name a line, sorted. A folder's ends in a slash, and none can pass for two. */
static bool list_folder(const struct target *target)
{
    CLEANUP(closep) const int fd = beneath_open(target->folder, target->name, O_DIRECTORY);
    CLEANUP(freep) struct dirent **entries = NULL;
    const int count = fd < 0 ? -1 : scandirat(fd, ".", &entries, folder_is_entry, alphasort);
    for (int i = 0; i < count; i++) {
        struct stat status;
        const bool folder = fstatat(fd, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                            S_ISDIR(status.st_mode);
        text_print(str_from(entries[i]->d_name), TEXT_ONE_LINE);
        puts(folder ? "/" : "");
        free(entries[i]);
    }
    return count >= 0 && fflush(stdout) == 0;
}

static const struct action {
    const char *name;
    bool (*act)(const struct target *target);
    bool changes;
} actions[] = {
    {"read", read_file, false},    {"list", list_folder, false}, {"write", write_file, true},
    {"delete", delete_file, true}, {"diff", NULL, false},
};

static const struct action *find_action(const struct json *run)
{
    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        if (str_is(json_get_string(run, "action"), actions[i].name))
            return &actions[i];
    return NULL;
}

static bool file_check(const struct json *run, const struct grant *grant, struct error *err)
{
    const struct action *action = find_action(run);
    if (!action)
        return fail(err, ERR_INVALID, "run.action must be read, write, list, delete or diff");
    if (action->act == write_file && !json_get_string(run, "content").ptr)
        return fail(err, ERR_INVALID, "a write needs run.content, a string");
    const struct str path = json_get_string(run, "path");
    if (!grant_is_plain_path(path) && !str_is(path, "/"))
        return fail(err, ERR_INVALID, "run.path must be absolute, with no \".\" or \"..\" in it");
    if (grant->has_workspace && grant_is_in_work(path))
        return true;
    const struct grant_mount *mount = grant_mount_of(grant, path);
    if (!mount)
        return fail(err, ERR_INVALID, "%s is outside every mount of this tool", path.ptr);
    if (action->changes && !mount->write)
        return fail(err, ERR_INVALID, "%s is on a read-only mount", path.ptr);
    return true;
}

static const char *describe(int problem)
{
    switch (problem) {
    case ENOENT:
        return "no such file or folder";
    case EISDIR:
        return "it is a folder";
    case ENOTDIR:
        return "a file stands where a folder is needed";
    case ELOOP:
        return "the path has a symbolic link in it, and file tools follow none";
    case ENXIO:
        return "it is not a plain file";
    case EROFS:
        return "it is on a read-only mount";
    default:
        return strerror(problem);
    }
}

static int file_run(const struct json *run, const struct grant *grant)
{
    (void)grant; /* file_check() saw that the path is granted, and no link can lead out */
    const struct action *action = find_action(run);
    const char *path = json_get_string(run, "path").ptr;
    struct target target = {.content = json_get_string(run, "content")};
    CLEANUP(closep) const int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(closep)
    const int folder = beneath_parent(
        root, path + 1, action->act == write_file ? BENEATH_MAKE : BENEATH_FAIL, &target.name);
    target.folder = folder;
    if (!action->act) {
        CLEANUP(closep) const int old = folder < 0 ? -1 : open_plain_file(&target, O_RDONLY);
        if (old >= 0 || errno == ENOENT)
            return diff_print(path, old, target.content);
    } else if (folder >= 0 && action->act(&target)) {
        return 0;
    }
    dprintf(STDERR_FILENO, "Cannot %s %s: %s.\n", action->name, path, describe(errno));
    return PROCESS_FAILED;
}

static struct str file_script(const struct json *run)
{
    const bool is_diff = str_is(json_get_string(run, "action"), "diff");
    return is_diff ? json_get_string(run, "content") : (struct str){0};
}

const struct tool tool_file = {
    .kind = "file", .check = file_check, .script = file_script, .run = file_run};
