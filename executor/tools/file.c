/* file - read, write, edit, list, delete or diff one path, beneath its mount and through no link.
 *
 * Path rules judge a path by its text, so it must lead nowhere else than it says.
 */
#include "common/digest.h"
#include "common/io.h"
#include "common/text.h"
#include "executor/schema_check.h"
#include "executor/system/beneath.h"
#include "executor/system/dir.h"
#include "executor/tools/file_ipc.h"
#include "executor/tools/file_replace.h"
#include "executor/tools/process.h"
#include "executor/tools/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

struct target {
    int folder;
    const char *name;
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

static bool delete_file(const struct target *target)
{
    return unlinkat(target->folder, target->name, 0) == 0;
}

/* A name a line, sorted. A folder's ends in a slash, and none can pass for two. */
static bool list_folder(const struct target *target)
{
    CLEANUP(closep) const int fd = beneath_open(target->folder, target->name, O_DIRECTORY);
    CLEANUP(freep) struct dirent **entries = NULL;
    const int count = fd < 0 ? -1 : scandirat(fd, ".", &entries, dir_is_entry, alphasort);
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
    const char *name, *keys;
    bool (*act)(const struct target *target); /* unless it needs the executor */
    bool changes;
} actions[] = {
    {"read", "kind action path offset length encoding", read_file, false},
    {"list", "kind action path", list_folder, false},
    {"write", "kind action path content encoding", NULL, true},
    {"edit", "kind action path old new encoding", NULL, true},
    {"delete", "kind action path", delete_file, true},
    {"diff", "kind action path content old new encoding", NULL, false},
};

static const struct action *find_action(const struct json *run)
{
    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        if (str_is(json_get_string(run, "action"), actions[i].name))
            return &actions[i];
    return NULL;
}

static bool is_at_least(const struct json *run, const char *key, int64_t least)
{
    int64_t number = 0;
    return !json_get(run, key) || (json_get_int(run, key, &number) && number >= least);
}

static bool check_members(const struct json *run, const struct action *action, struct error *err)
{
    if (!schema_check_keys(run, "run", action->keys, err) ||
        !schema_check_type(run, "run", "content old new encoding", JSON_STRING, err))
        return false;
    if (str_is(str_from(action->name), "write") && !json_get(run, "content"))
        return fail(err, ERR_INVALID, "a write needs run.content, a string");
    if ((str_is(str_from(action->name), "edit") || json_get(run, "old") || json_get(run, "new")) &&
        (!json_get(run, "old") || !json_get(run, "new") || json_get(run, "content")))
        return fail(err, ERR_INVALID, "an edit needs run.old and run.new, and no run.content");
    if (json_get(run, "encoding") && !str_is_among(json_get_string(run, "encoding"), "text base64"))
        return fail(err, ERR_INVALID, "run.encoding must be text or base64");
    return (is_at_least(run, "offset", 0) && is_at_least(run, "length", 1)) ||
           fail(err, ERR_INVALID, "run.offset must be 0 or more, and run.length 1 or more");
}

static bool file_check(const struct json *run, const struct sandbox_spec *spec, struct error *err)
{
    const struct action *action = find_action(run);
    if (!action)
        return fail(err, ERR_INVALID, "run.action must be read, write, edit, list, delete or diff");
    if (!check_members(run, action, err))
        return false;
    const struct str path = json_get_string(run, "path");
    if (!sandbox_spec_is_plain_path(path) && !str_is(path, "/"))
        return fail(err, ERR_INVALID, "run.path must be absolute, with no \".\" or \"..\" in it");
    if (spec->has_workspace && sandbox_spec_is_in_work(path))
        return true;
    const struct sandbox_mount *mount = sandbox_spec_mount_of(spec, path);
    if (!mount)
        return fail(err, ERR_INVALID, "%s is outside every mount of this tool", path.ptr);
    if (action->changes && !sandbox_spec_may_write(mount))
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
    case ESTALE:
        return "something else changed it meanwhile, so try again";
    default:
        return strerror(problem);
    }
}

static int complain(const struct json *run)
{
    dprintf(STDERR_FILENO, "Cannot %s %s: %s.\n", find_action(run)->name,
            json_get_string(run, "path").ptr, describe(errno));
    return PROCESS_FAILED;
}

static bool send_file(const struct json *run, const struct replaced *file)
{
    const int64_t size = file->status.st_size, margin = FILE_IPC_MARGIN;
    struct file_ipc_header header = {file->fd < 0 ? -1 : size, 0,
                                     MIN(size, (int64_t)FILE_IPC_BYTES)};
    if (find_action(run)->act == read_file) {
        const struct file_ipc_range range = file_ipc_range_of(run);
        const int64_t offset = MIN(range.offset, size);
        header.from = MAX(offset - margin, 0);
        header.len = offset - header.from + MIN(size - offset, range.length + margin);
    }
    struct error ignored;
    return io_write_all(STDOUT_FILENO, (struct str){(char *)&header, sizeof header}, &ignored) &&
           (!header.len || (lseek(file->fd, header.from, SEEK_SET) >= 0 &&
                            file_ipc_copy(file->fd, header.len, STDOUT_FILENO)));
}

#define NOTHING "/dev/null"

enum { DIFF_DIFFERENT = 1 };

/* With the system's diff. A label is NULL where no file is. A change has the exit code 0 too. */
static int print_diff(const struct file_ipc_command *command, const char *old_label,
                      const char *new_label)
{
    char paths[2][32];
    for (size_t i = 0; i < 2; i++) {
        const int fd = memfd_create("text", 0); /* open until the job ends */
        if (fd < 0 || !file_ipc_copy(STDIN_FILENO, command->lens[i], fd))
            return process_complain(PROCESS_FAILED, "diff");
        snprintf(paths[i], sizeof paths[i], "/proc/self/fd/%d", fd);
    }
    const int code = process_run(
        (char *[]){"/usr/bin/diff", "-u", "-L", old_label ? (char *)old_label : NOTHING, "-L",
                   new_label ? (char *)new_label : NOTHING, paths[0], paths[1], NULL});
    return code == DIFF_DIFFERENT ? 0 : code;
}

static int print_digest(const char *path, int fd)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    uint8_t chunk[64 * KIB];
    int64_t size = 0;
    ssize_t len;
    for (; (len = pread(fd, chunk, sizeof chunk, size)) > 0; size += len)
        sha256_update(&hash, (size_t)len, chunk);
    if (len < 0 ||
        dprintf(STDOUT_FILENO, "The present one has %" PRId64 " bytes, with the SHA-256 %s.\n",
                size, digest_finish(hash).hex) < 0)
        return process_complain(PROCESS_FAILED, path);
    return 0;
}

static int run_command(const struct json *run, const struct replaced *file)
{
    const char *path = json_get_string(run, "path").ptr;
    const bool remains = json_get(run, "content") || json_get(run, "new");
    struct file_ipc_command command;
    setvbuf(stdin, NULL, _IONBF, 0); /* the texts are read from the descriptor */
    if (fread(&command, sizeof command, 1, stdin) != 1)
        return PROCESS_FAILED;
    switch (command.kind) {
    case FILE_IPC_SUCCEED:
        return 0;
    case FILE_IPC_REPLACE:
        return file_replace(file, &command) ? 0 : complain(run);
    case FILE_IPC_COMPARE:
        return print_diff(&command, file->fd < 0 ? NULL : path, remains ? path : NULL);
    case FILE_IPC_DIGEST:
        return print_digest(path, file->fd);
    default:
        return PROCESS_FAILED;
    }
}

/* Jobs that change files of one folder take turns, so that no edit undoes another. */
static int lock_folder(int folder)
{
    const int fd = openat(folder, ".", O_DIRECTORY | O_CLOEXEC);
    flock(fd, LOCK_EX); /* without it, file_replace() still notices most changes */
    return fd;
}

static int run_with_executor(const struct json *run, const struct target *target)
{
    const struct action *action = find_action(run);
    CLEANUP(closep)
    const int lock = target->folder >= 0 && action->changes ? lock_folder(target->folder) : -1;
    CLEANUP(closep)
    const int fd =
        target->folder < 0 ? -1 : open_plain_file(target, action->changes ? O_RDWR : O_RDONLY);
    struct replaced file = {target->folder, target->name, fd, {0}};
    const bool may_be_missing = !action->act && (target->folder >= 0 || !action->changes);
    if (fd < 0 ? errno != ENOENT || !may_be_missing : fstat(fd, &file.status) < 0)
        return complain(run);
    return send_file(run, &file) ? run_command(run, &file) : complain(run);
}

static int file_run(const struct json *run, const struct sandbox_spec *spec)
{
    (void)spec; /* file_check() saw that the path is permitted, and no link can lead out */
    const bool makes_folders = str_is(json_get_string(run, "action"), "write");
    struct target target = {0};
    CLEANUP(closep) const int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(closep)
    const int folder = beneath_parent(root, json_get_string(run, "path").ptr + 1,
                                      makes_folders ? BENEATH_MAKE : BENEATH_FAIL, &target.name);
    target.folder = folder;
    if (file_ipc_is_needed(run))
        return run_with_executor(run, &target);
    return folder >= 0 && find_action(run)->act(&target) ? 0 : complain(run);
}

const struct tool tool_file = {.kind = "file", .check = file_check, .run = file_run};
