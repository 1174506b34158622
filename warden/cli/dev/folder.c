#include "warden/cli/dev/folder.h"

#include "common/digest.h"
#include "common/embedded.h"
#include "common/io.h"
#include "common/program.h"
#include "common/sign.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK "dev.lock"

bool folder_has(const char *path)
{
    return access(path, F_OK) == 0;
}

bool folder_absolute(struct arena *arena, const char *path, struct str *out, struct error *err)
{
    if (path[0] == '/')
        return arena_copy(arena, str_from(path), out, err);
    CLEANUP(freep) char *here = getcwd(NULL, 0);
    return here ? arena_printf(arena, out, err, "%s/%s", here, path)
                : fail_errno(err, "cannot find the working directory");
}

bool folder_read(struct arena *arena, const char *path, struct str *out, struct error *err)
{
    struct str content = {0};
    return io_read_file(arena, path, 4 * KIB, &content, err) &&
           arena_copy(arena, str_trim(content), out, err);
}

struct folder_files folder_files_new(void)
{
    return (struct folder_files){.arena = arena_with_limit(512 * MIB)};
}

struct draft_path {
    char text[256];
};

static struct draft_path draft_of(struct str path)
{
    struct draft_path draft;
    snprintf(draft.text, sizeof draft.text, "%.*s.new", STR_ARG(path));
    return draft;
}

void folder_files_release(struct folder_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        unlink(draft_of(files->paths[i]).text);
    arena_release(&files->arena);
}

bool folder_files_add(struct folder_files *files, const char *path, struct str content,
                      struct error *err)
{
    struct str *added = ARENA_PUSH(&files->arena, files->paths, files->count, err);
    if (!added || !arena_copy(&files->arena, str_from(path), added, err))
        return false;
    CLEANUP(closep)
    const int fd =
        open(draft_of(*added).text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(err, "cannot create %s", path);
    return io_write_all(fd, content, err) || fail_context(err, "%s", path);
}

bool folder_files_commit(struct folder_files *files, struct error *err)
{
    CLEANUP(closep) const int folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (files->count && syncfs(folder) < 0)
        return fail_errno(err, "cannot write to the disk");
    for (; files->count; files->count--) {
        const struct str path = files->paths[files->count - 1];
        if (rename(draft_of(path).text, path.ptr) < 0)
            return fail_errno(err, "cannot write %s", path.ptr);
    }
    return true;
}

static bool make_folder(const char *path, mode_t mode, struct error *err)
{
    return mkdir(path, mode) == 0 || errno == EEXIST || fail_errno(err, "cannot create %s", path);
}

static bool make_with_parents(const char *path, struct error *err)
{
    CLEANUP(freep) char *parent = strdup(path);
    if (!parent)
        return fail(err, ERR_RETRY, "out of memory");
    for (char *at = parent + strspn(parent, "/"); (at = strchr(at, '/'));) {
        const size_t slashes = strspn(at, "/");
        if (!at[slashes])
            break;
        *at = '\0';
        if (!make_folder(parent, 0777, err))
            return false;
        *at = '/';
        at += slashes;
    }
    return make_folder(path, 0700, err);
}

static bool remove_file(const char *path, struct error *err)
{
    return unlink(path) == 0 || errno == ENOENT || fail_errno(err, "cannot remove %s", path);
}

/* We overwrite what is in these, and hand one to another user. */
static bool check_not_in_the_way(const char *path, struct error *err)
{
    static const char *const ours[] = {"kafka", "postgres", "scripts", "keys"};
    for (size_t i = 0; i < ARRAY_LEN(ours); i++)
        if (folder_has(ours[i]))
            return fail(err, ERR_INVALID,
                        "%s/%s was not made by `warden dev`; give --dir a folder of its own", path,
                        ours[i]);
    return true;
}

/* A stack that was just killed holds it until its last process has gone. */
static bool take_lock(int lock)
{
    enum { TRIES = 60, PAUSE_MS = 50 };
    for (int i = 1; flock(lock, LOCK_EX | LOCK_NB) < 0; i++)
        if (errno != EWOULDBLOCK || i == TRIES || !program_pause(PAUSE_MS))
            return false;
    return true;
}

bool folder_enter(const char *path, struct error *err)
{
    if (!make_with_parents(path, err))
        return false;
    if (chdir(path) < 0)
        return fail_errno(err, "cannot enter %s", path);

    struct stat about;
    if (lstat(LOCK, &about) < 0) {
        if (!check_not_in_the_way(path, err))
            return false;
    } else if (about.st_uid != geteuid()) {
        return fail(err, ERR_INVALID, "%s holds another user's stack; choose another --dir", path);
    }
    CLEANUP(closep) int lock = open(LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0)
        return fail_errno(err, "cannot write in %s", path);
    if (!take_lock(lock))
        return errno == EWOULDBLOCK
                   ? fail(err, ERR_INVALID,
                          "`warden dev` already runs in %s; stop it, or choose another --dir", path)
                   : fail_errno(err, "cannot lock %s", path);
    (void)TAKE_FD(lock);
    return remove_file(FOLDER_ENV, err);
}

static bool write_scripts(struct error *err)
{
    const struct str source = STR("deploy/local/");
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        if (!str_starts(str_from(file->path), source))
            continue;
        char path[128];
        snprintf(path, sizeof path, "scripts/%s", file->path + source.len);
        if (!io_write_file(path, embedded_content(file), 0600, IO_REPLACE, err))
            return false;
    }
    return true;
}

static bool make_key(const char *path, struct error *err)
{
    if (folder_has(path))
        return true;
    CLEANUP(sign_key_wipe) struct sign_key key = {0};
    sign_key_generate(&key);
    return sign_key_save(&key, path, err);
}

bool folder_add_password(struct error *err)
{
    return folder_has(FOLDER_PASSWORD) ||
           io_write_file(FOLDER_PASSWORD, str_from(digest_random().hex), 0600, IO_KEEP_EXISTING,
                         err);
}

/* Tokens mean nothing without the database that issued them. */
static bool remove_tokens(struct error *err)
{
    CLEANUP(globfree) glob_t tokens = {0};
    if (glob("agents/*.token", 0, NULL, &tokens) == 0)
        for (size_t i = 0; i < tokens.gl_pathc; i++)
            if (!remove_file(tokens.gl_pathv[i], err))
                return false;
    return remove_file(FOLDER_ADMIN_TOKEN, err);
}

bool folder_prepare(struct error *err)
{
    static const char *const subfolders[] = {"agents", "keys", "logs", "scripts", "kafka"};
    for (size_t i = 0; i < ARRAY_LEN(subfolders); i++)
        if (!make_folder(subfolders[i], 0700, err))
            return false;
    return write_scripts(err) && make_key(FOLDER_WARDEN_KEY, err) &&
           make_key(FOLDER_EXECUTOR_KEY, err) && folder_add_password(err) &&
           (folder_has("postgres/data") || remove_tokens(err));
}

bool folder_add_starter_rules(struct error *err)
{
    if (folder_has(FOLDER_RULES))
        return true;
    return make_folder("data", 0777, err) &&
           io_write_file(FOLDER_RULES, embedded_find(STR("warden/cli/dev/starter.yaml")), 0644,
                         IO_KEEP_EXISTING, err);
}
