#include "executor/staging/journal.h"

#include "common/log.h"
#include "executor/system/dir.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define DRAFT "draft"
#define COMMITTED "journal"
#define STEPS "steps"
#define STEPS_BYTES (512 * MIB)

/* Beyond this many files, flushing the whole file system is quicker than flushing each. */
enum { FLUSHED_SINGLY = 32 };

enum step_type { STEP_ENTER = 1, STEP_LEAVE, STEP_PUT, STEP_REMOVE };

/* The file has these, each followed by its name; the last leaves the top. Then comes the state. */
struct step {
    uint8_t type, name_len;
    uint16_t mode;
    uint32_t file; /* of STEP_PUT: its number in the journal's folder */
    uint32_t uid, gid;
    int64_t seconds, nanoseconds;
};

struct file_name {
    char text[12];
};

static struct file_name name_of(uint32_t file)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%u", file);
    return name;
}

static bool flush(int fd, unsigned *written)
{
    return ++*written > FLUSHED_SINGLY || fsync(fd) == 0;
}

static bool flush_rest(int folder, unsigned written)
{
    return (written > FLUSHED_SINGLY ? syncfs(folder) : fsync(folder)) == 0;
}

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static struct step step_like(enum step_type type, const struct stat *status)
{
    return (struct step){.type = (uint8_t)type,
                         .mode = status->st_mode & ACCESSPERMS,
                         .uid = status->st_uid,
                         .gid = status->st_gid,
                         .seconds = status->st_mtim.tv_sec,
                         .nanoseconds = status->st_mtim.tv_nsec};
}

/* A link has no mode. */
static bool set_attributes(int folder, const char *name, const struct step *step, bool is_link)
{
    const struct timespec changed = {step->seconds, step->nanoseconds};
    return (geteuid() != 0 ||
            fchownat(folder, name, step->uid, step->gid, AT_SYMLINK_NOFOLLOW) == 0) &&
           utimensat(folder, name, (struct timespec[]){changed, changed}, AT_SYMLINK_NOFOLLOW) ==
               0 &&
           (is_link || fchmodat(folder, name, step->mode, 0) == 0);
}

bool journal_begin(int session, const struct layer *layer, struct journal *out, struct error *err)
{
    *out = (struct journal){.folder = -1, .steps = buf_with_limit(STEPS_BYTES)};
    CLEANUP(closep)
    const int draft =
        mkdirat(session, DRAFT, 0700) == 0 || errno == EEXIST ? open_folder(session, DRAFT) : -1;
    return (draft >= 0 && mkdirat(draft, layer->name, 0700) == 0 &&
            (out->folder = open_folder(draft, layer->name)) >= 0) ||
           fail_errno(err, "cannot write");
}

void journal_release(struct journal *journal)
{
    closep(&journal->folder);
    buf_release(&journal->steps);
}

static void add_step(struct journal *journal, struct step step, const char *name)
{
    step.name_len = (uint8_t)strnlen(name, NAME_MAX);
    buf_add(&journal->steps, (struct str){(const char *)&step, sizeof step});
    buf_add(&journal->steps, (struct str){name, step.name_len});
}

void journal_enter(struct journal *journal, const char *name, const struct stat *status)
{
    add_step(journal, step_like(STEP_ENTER, status), name);
}

void journal_leave(struct journal *journal)
{
    add_step(journal, (struct step){.type = STEP_LEAVE}, "");
}

void journal_remove(struct journal *journal, const char *name)
{
    add_step(journal, (struct step){.type = STEP_REMOVE}, name);
}

static bool copy_link(int from, const char *name, int to, const char *copy)
{
    char target[PATH_MAX] = "";
    return readlinkat(from, name, target, sizeof target - 1) > 0 &&
           symlinkat(target, to, copy) == 0;
}

static bool copy_content(int from, const char *name, int64_t size, int to)
{
    CLEANUP(closep) const int original = tree_open(from, name, O_RDONLY);
    for (ssize_t len; original >= 0 && size > 0; size -= len) {
        errno = ESTALE; /* if it ends early */
        len = TEMP_FAILURE_RETRY(sendfile(to, original, NULL, (size_t)size));
        if (len <= 0)
            return false;
    }
    return original >= 0;
}

bool journal_copy(struct journal *journal, int from, const char *name, const struct stat *status,
                  struct error *err)
{
    struct step step = step_like(STEP_PUT, status);
    step.file = journal->files++;
    add_step(journal, step, name);
    const struct file_name copy = name_of(step.file);
    const bool is_link = S_ISLNK(status->st_mode);
    CLEANUP(closep)
    const int fd =
        is_link ? -1
                : openat(journal->folder, copy.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return ((is_link ? copy_link(from, name, journal->folder, copy.text)
                     : fd >= 0 && copy_content(from, name, status->st_size, fd)) &&
            set_attributes(journal->folder, copy.text, &step, is_link) &&
            (is_link || flush(fd, &journal->written))) ||
           fail_errno(err, "cannot copy a file");
}

bool journal_whiteout(struct journal *journal, const char *name, struct error *err)
{
    const struct step step = {.type = STEP_PUT, .file = journal->files++};
    add_step(journal, step, name);
    if (mknodat(journal->folder, name_of(step.file).text, S_IFCHR, 0) == 0)
        return true;
    return errno == EPERM ? fail(err, ERR_INTERNAL,
                                 "the file system of executor.workspaces cannot record a "
                                 "deletion; use ext4, XFS, Btrfs or tmpfs")
                          : fail_errno(err, "cannot record a deletion");
}

bool journal_finish(struct journal *journal, const struct layer_state *state, struct error *err)
{
    struct str steps;
    journal_leave(journal);
    buf_add(&journal->steps, (struct str){(const char *)state, sizeof *state});
    return buf_finish(&journal->steps, &steps, err) &&
           layer_write_file(journal->folder, STEPS, steps, err) &&
           (flush_rest(journal->folder, journal->written) || fail_errno(err, "cannot write"));
}

bool journal_commit(int session, struct error *err)
{
    CLEANUP(closep) const int draft = open_folder(session, DRAFT);
    if (draft < 0 && errno == ENOENT)
        return true;
    return (draft >= 0 && fsync(draft) == 0 && renameat(session, DRAFT, session, COMMITTED) == 0 &&
            fsync(session) == 0) ||
           fail_errno(err, "cannot write");
}

struct replay {
    FILE *steps;
    int files;
    unsigned written;
};

static bool read_bytes(struct replay *replay, void *out, size_t len)
{
    errno = EBADMSG;
    return fread(out, 1, len, replay->steps) == len;
}

/* A file that has left the journal was put there before a crash. */
static bool put(const struct replay *replay, const struct step *step, int folder, const char *name)
{
    const struct file_name file = name_of(step->file);
    if (renameat(replay->files, file.text, folder, name) == 0 || errno == ENOENT)
        return true;
    return errno == EISDIR && tree_remove(folder, name) &&
           renameat(replay->files, file.text, folder, name) == 0;
}

static bool make_folder(int folder, const char *name)
{
    struct stat status;
    return (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode)) ||
           (tree_remove(folder, name) && mkdirat(folder, name, 0700) == 0);
}

/* Up to the step that leaves the folder, which gets the attributes of `entered` unless that is
 * NULL. Sets errno. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than TREE_MAX_DEPTH
static bool replay_folder(struct replay *replay, int parent, const char *own_name,
                          const struct step *entered, int depth)
{
    CLEANUP(closep) const int folder = tree_enter(parent, own_name).fd;
    struct step step;
    for (bool done = folder >= 0; done && read_bytes(replay, &step, sizeof step);) {
        char name[NAME_MAX + 1] = "";
        if (step.type == STEP_LEAVE)
            return (!entered || set_attributes(parent, own_name, entered, false)) &&
                   flush(folder, &replay->written);
        if (!read_bytes(replay, name, step.name_len) || strchr(name, '/') ||
            strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            return false;
        if (step.type == STEP_PUT)
            done = put(replay, &step, folder, name);
        else if (step.type == STEP_REMOVE)
            done = tree_remove(folder, name);
        else
            done = step.type == STEP_ENTER && depth < TREE_MAX_DEPTH && make_folder(folder, name) &&
                   replay_folder(replay, folder, name, &step, depth + 1);
    }
    return false;
}

DEFINE_CLEANUP(FILE *, fclose)

static bool replay_layer(int session, int committed, const char *name, struct error *err)
{
    CLEANUP(closep) const int layer = open_folder(session, name);
    CLEANUP(closep) const int files = layer < 0 ? -1 : open_folder(committed, name);
    CLEANUP(closep) const int fd = files < 0 ? -1 : openat(files, STEPS, O_PATH | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return true; /* the layer has expired, or the journal was being removed */
    CLEANUP(fclosep) FILE *steps = fd < 0 ? NULL : fopen(path_fd_path(fd).text, "re");
    struct replay replay = {steps, files, 0};
    struct layer_state state;
    if (!steps || !replay_folder(&replay, layer, SANDBOX_LAYER_TREE, NULL, 0) ||
        !read_bytes(&replay, &state, sizeof state) ||
        (renameat(files, LAYER_BASES, layer, LAYER_BASES) < 0 && errno != ENOENT) ||
        !flush_rest(layer, replay.written))
        return fail_errno(err, "cannot bring the session's layer up to date");
    return layer_write_state(layer, &state, err);
}

bool journal_settle(int session, struct error *err)
{
    CLEANUP(closedirp) DIR *layers = dir_list(session, COMMITTED);
    for (const struct dirent *entry; (entry = dir_next(layers));)
        if (!replay_layer(session, dirfd(layers), entry->d_name, err))
            return false;
    return (errno == (layers ? 0 : ENOENT) && tree_remove(session, COMMITTED) &&
            tree_remove(session, DRAFT)) ||
           fail_errno(err, "cannot clear the session's journal");
}

void journal_abandon(int session)
{
    if (session >= 0 && !tree_remove(session, DRAFT))
        log_warning("cannot remove a session's draft: %s", strerror(errno));
}
