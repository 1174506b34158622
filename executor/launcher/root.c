#include "executor/launcher/root.h"

#include "common/error.h"
#include "common/io.h"
#include "executor/launcher/bind_tree.h"
#include "executor/launcher/hidden.h"
#include "executor/launcher/mounts.h"
#include "executor/launcher/pins.h"
#include "executor/launcher/worktree_files.h"
#include "executor/sandbox/container/landlock.h"
#include "executor/sandbox/gvisor/bundle.h"
#include "executor/sandbox/pinned.h"
#include "executor/sandbox/sandbox.h"
#include "executor/system/beneath.h"
#include "executor/system/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The new root is built on top of this folder, which every host has. Only we see that. */
#define STAGE "/tmp"
#define SCRATCH "scratch" /* holds the one tmpfs while its parts are handed out */

struct entry {
    enum {
        FOLDER,
        TEXT,     /* a file that holds `content` */
        DEFAULT,  /* the same, unless an image takes its place */
        LINK,     /* to `content` */
        HOST,     /* the host's folder, file or link at this path, if it has one; read-only */
        DEVICE,   /* the host's device */
        WRITABLE, /* a part of the job's tmpfs, where its name is `content` */
        PTYS,     /* pseudo-terminals of its own */
        PROC,
        HIDDEN, /* something in /proc that tells of the host */
    } kind;
    const char *path, *content;
};

static const struct entry layout[] = {
    {HOST, "/usr", NULL},
    {HOST, "/bin", NULL},
    {HOST, "/sbin", NULL},
    {HOST, "/lib", NULL},
    {HOST, "/lib64", NULL},

    {FOLDER, "/etc", NULL},
    {TEXT, "/etc/passwd",
     "job:x:1000:1000:job:" SANDBOX_HOME ":/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"},
    {TEXT, "/etc/group", "job:x:1000:\nnogroup:x:65534:\n"},
    {TEXT, "/etc/hosts", "127.0.0.1 localhost " ROOT_HOSTNAME "\n::1 localhost\n"},
    {TEXT, "/etc/hostname", ROOT_HOSTNAME "\n"},
    /* The only DNS server is the launcher, which knows no name (watch.h). */
    {TEXT, "/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
    {TEXT, "/etc/resolv.conf", "nameserver 127.0.0.1\n"},
    /* git makes an author of this and /etc/passwd, if no setting and no variable names one. */
    {TEXT, "/etc/mailname", "warden.invalid\n"},
    {DEFAULT, "/etc/gitconfig", "[safe]\n\tdirectory = *\n"}, /* any other owner is "nobody" */
    {LINK, "/etc/mtab", "/proc/self/mounts"},
    {LINK, "/etc/os-release", "/usr/lib/os-release"},
    {HOST, "/etc/alternatives", NULL}, /* links back into /usr: awk, cc */
    {HOST, "/etc/ld.so.cache", NULL},

    {FOLDER, "/dev", NULL},
    {DEVICE, "/dev/null", NULL},
    {DEVICE, "/dev/zero", NULL},
    {DEVICE, "/dev/full", NULL},
    {DEVICE, "/dev/tty", NULL}, /* the opener's own terminal; init has left the host's */
    {DEVICE, "/dev/random", NULL},
    {DEVICE, "/dev/urandom", NULL},
    {LINK, "/dev/fd", "/proc/self/fd"},
    {LINK, "/dev/stdin", "/proc/self/fd/0"},
    {LINK, "/dev/stdout", "/proc/self/fd/1"},
    {LINK, "/dev/stderr", "/proc/self/fd/2"},

    {WRITABLE, SANDBOX_WORK, SCRATCH "/work"},
    {WRITABLE, "/tmp", SCRATCH "/tmp"},
    {WRITABLE, "/dev/shm", SCRATCH "/shm"},
    {FOLDER, "/var", NULL},
    {WRITABLE, "/var/tmp", SCRATCH "/var-tmp"},
    {FOLDER, "/job", NULL},
    {WRITABLE, SANDBOX_HOME, SCRATCH "/home"},

    {PROC, "/proc", NULL},
    {HIDDEN, "/proc/cmdline", NULL},
    {HIDDEN, "/proc/kallsyms", NULL},
    {HIDDEN, "/proc/keys", NULL},
    {HIDDEN, "/proc/key-users", NULL},
};
_Static_assert(SANDBOX_ID == 1000, "/etc/passwd and /etc/group spell it out");

/* For a job, and not for its runtime. */
static const struct entry job_layout[] = {
    {PTYS, "/dev/pts", NULL},
    {LINK, "/dev/ptmx", "pts/ptmx"},
};

/* The helpers that take no error leave errno set. */

static bool restrict_mount(const char *path, unsigned flags, uint64_t set)
{
    struct mount_attr attributes = {.attr_set = set};
    return mount_setattr(AT_FDCWD, path, flags, &attributes, sizeof attributes) == 0;
}

bool root_add_file(const char *path, struct str content)
{
    struct error ignored;
    CLEANUP(closep) const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd >= 0 && io_write_all(fd, content, &ignored);
}

static bool bind_mount(const char *from, const char *to)
{
    return mount(from, to, NULL, MS_BIND | MS_REC, NULL) == 0;
}

static bool copy_from_host(const char *path, const char *here, uint64_t restrictions)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT;
    if (S_ISLNK(status.st_mode)) {
        char target[PATH_MAX] = "";
        return readlink(path, target, sizeof target - 1) > 0 && symlink(target, here) == 0;
    }
    return (S_ISDIR(status.st_mode) ? mkdir(here, 0755) == 0 : root_add_file(here, STR(""))) &&
           bind_mount(path, here) &&
           restrict_mount(here, AT_RECURSIVE, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | restrictions);
}

static bool add_entry(const struct entry *entry)
{
    const char *here = entry->path + 1; /* the new root is our working directory */
    switch (entry->kind) {
    case FOLDER:
        return mkdir(here, 0755) == 0;
    case TEXT:
    case DEFAULT:
        return root_add_file(here, str_from(entry->content));
    case LINK:
        return symlink(entry->content, here) == 0;
    case HOST:
        return copy_from_host(entry->path, here, MOUNT_ATTR_NODEV);
    case DEVICE:
        return copy_from_host(entry->path, here, MOUNT_ATTR_NOEXEC);
    case WRITABLE:
        return mkdir(entry->content, 0755) == 0 && mkdir(here, 0755) == 0 &&
               bind_mount(entry->content, here);
    case PTYS: /* few, since the host and all jobs share kernel.pty.max */
        return mkdir(here, 0755) == 0 && mount("devpts", here, "devpts", MS_NOSUID | MS_NOEXEC,
                                               "newinstance,ptmxmode=666,mode=600,max=64") == 0;
    case PROC:
        return mkdir(here, 0755) == 0 &&
               mount("proc", here, "proc", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0;
    case HIDDEN:
        return bind_mount("dev/null", here) || errno == ENOENT;
    }
    return false;
}

static bool mount_tmpfs(const char *path)
{
    return mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") == 0;
}

static bool begin_root(const char *at, struct error *err)
{
    return (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 && mount_tmpfs(at) &&
            chdir(at) == 0 && mkdir(SCRATCH, 0755) == 0 && mount_tmpfs(SCRATCH)) ||
           fail_errno(err, "cannot mount the sandbox's root");
}

/* Nothing of /proc if `with_proc` is false. */
static bool fill_root(bool with_proc, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(layout); i++)
        if ((with_proc || !sandbox_spec_lies_in(str_from(layout[i].path), STR("/proc"))) &&
            !add_entry(&layout[i]))
            return fail_errno(err, "cannot make the sandbox's %s", layout[i].path);
    return (umount2(SCRATCH, MNT_DETACH) == 0 && rmdir(SCRATCH) == 0) ||
           fail_errno(err, "cannot make the sandbox's root");
}

static bool furnish_for_job(struct host_mounts *host, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(job_layout); i++)
        if (!add_entry(&job_layout[i]))
            return fail_errno(err, "cannot make the sandbox's %s", job_layout[i].path);
    return host_mounts_attach(host, err);
}

/* pivot_root(".", ".") leaves the old root on top of the new one, to be taken off. */
static bool enter_root(struct error *err)
{
    return (syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
            chdir("/") == 0) ||
           fail_errno(err, "cannot enter the sandbox's root");
}

bool root_build(struct host_mounts *host, struct error *err)
{
    return begin_root(STAGE, err) && fill_root(true, err) && furnish_for_job(host, err) &&
           enter_root(err);
}

/* A runtime writes to /proc, and can mount its own only if nothing in ours is hidden. */
static bool furnish_for_runtime(struct error *err)
{
    static const struct entry more[] = {
        {FOLDER, "/proc", NULL},      {FOLDER, "/sys", NULL},
        {FOLDER, "/sys/fs", NULL},    {FOLDER, "/sys/fs/cgroup", NULL},
        {FOLDER, BUNDLE_STATE, NULL}, {FOLDER, BUNDLE_FOLDER, NULL},
        {FOLDER, BUNDLE_ROOT, NULL},  {FOLDER, BUNDLE_PEER, NULL},
    };
    bool done = true;
    for (size_t i = 0; i < ARRAY_LEN(more); i++)
        done = done && add_entry(&more[i]);
    return (done && mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0) ||
           fail_errno(err, "cannot make the runtime's root");
}

bool root_add_program(int from, const char *to)
{
    CLEANUP(closep) const int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
    ssize_t len = copy < 0 ? -1 : 1;
    for (off_t at = 0; len > 0;) /* not its own offset, which other sandboxes share */
        len = sendfile(copy, from, &at, MIB);
    return len == 0;
}

bool root_build_bundle(int launcher, struct host_mounts *host, struct error *err)
{
    if (!begin_root(STAGE, err) || !fill_root(false, err) || !furnish_for_runtime(err) ||
        !enter_root(err) || !begin_root(BUNDLE_ROOT, err) || !fill_root(false, err) ||
        !furnish_for_job(host, err))
        return false;
    return (mkdir("proc", 0755) == 0 && root_add_program(launcher, BUNDLE_ROOT BUNDLE_INIT) &&
            mount(NULL, BUNDLE_ROOT, NULL, MS_REC | MS_SHARED, NULL) == 0 &&
            bind_mount(BUNDLE_ROOT, BUNDLE_PEER) && chdir("/") == 0) ||
           fail_errno(err, "cannot make the job's root");
}

bool root_enter_bundle(struct error *err)
{
    return (chroot(BUNDLE_ROOT) == 0 && chdir("/") == 0 && root_add_file(BUNDLE_WITNESS, STR("")) &&
            bind_mount("/etc/hosts", BUNDLE_WITNESS)) ||
           fail_errno(err, "cannot enter the job's root");
}

/* A link is only moved aside: a runtime may hold it open, and a file system with a deleted file
 * that is open cannot be made read-only. */
static bool take_out(const char *path, size_t number)
{
    char aside[32];
    snprintf(aside, sizeof aside, "/job/.link-%zu", number);
    if (readlink(path, &(char){0}, 1) > 0)
        return rename(path, aside) == 0;
    umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
    return remove(path) == 0 || errno == ENOENT;
}

/* With the folders that were made for them. A cover goes with the mount that it lies in. */
static bool take_out_host_mounts(const struct host_mounts *host, struct error *err)
{
    for (size_t i = 0; i < host->count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s", host->files[i].at.ptr);
        if (!take_out(path, ARRAY_LEN(layout) + i))
            return fail_errno(err, "cannot take the host's %s out of the sandbox", path);
        do
            *strrchr(path, '/') = '\0';
        while (rmdir(path) == 0);
    }
    return true;
}

/* Not an empty folder, like the /mnt of most images: being read-only, it would keep mounts out. */
static bool is_worth_having(const char *name)
{
    CLEANUP(closedirp) DIR *folder = dir_list(AT_FDCWD, name);
    return !folder || dir_next(folder);
}

static bool bind_folder(const char *from, const char *to)
{
    CLEANUP(closep) const int folder = open(from, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder < 0 ? errno == ENOENT || errno == ENOTDIR
                      : bind_tree_entries(folder, to, is_worth_having);
}

/* Fills the root from the image at PINNED_IMAGE_AT. What the root still has stays: /dev, /proc,
 * /tmp, /var/tmp and our files in /etc. Changes the working directory. */
static bool fill_from_image(struct error *err)
{
    const bool ssl_is_ours = access("/etc/ssl", F_OK) == 0; /* made for a network */
    return (bind_folder(PINNED_IMAGE_AT, "") && bind_folder(PINNED_IMAGE_AT "/etc", "/etc") &&
            bind_folder(PINNED_IMAGE_AT "/var", "/var") &&
            (!ssl_is_ours || bind_folder(PINNED_IMAGE_AT "/etc/ssl", "/etc/ssl"))) ||
           fail_errno(err, "cannot build the sandbox's root from its image");
}

/* Nothing of the host's is left in a root that comes from an image. */
static bool swap_for_image(const struct sandbox_mount *image, int tree,
                           const struct host_mounts *host, struct error *err)
{
    for (size_t i = ARRAY_LEN(layout); i-- > 0;) {
        const char *path = layout[i].path;
        if (layout[i].kind == HOST || layout[i].kind == DEFAULT) {
            if (!take_out(path, i))
                return fail_errno(err, "cannot take the host's %s out of the sandbox", path);
        } else if (layout[i].kind == FOLDER && str_starts(str_from(path), STR("/etc/"))) {
            rmdir(path); /* if it held only what was the host's */
        }
    }
    return take_out_host_mounts(host, err) && mounts_attach(image, tree, err) &&
           fill_from_image(err);
}

static bool attach_mounts(const struct sandbox_spec *spec, const int *trees,
                          const struct host_mounts *host, struct error *err)
{
    const struct sandbox_mount *image =
        spec->pinned.image_file.len ? sandbox_spec_mount_of(spec, STR(PINNED_IMAGE_AT)) : NULL;
    REQUIRE(image || !spec->pinned.image_file.len);
    if (image && !swap_for_image(image, trees[image - spec->mounts], host, err))
        return false;
    for (size_t i = 0; i < spec->mount_count; i++)
        if (&spec->mounts[i] != image && !mounts_attach(&spec->mounts[i], trees[i], err))
            return false;
    return true;
}

/* Virtualenvs and build folders name their files by the host's paths. Where the sandbox has
 * something else at that path, they do without. */
static void link_to_work(const struct sandbox_spec *spec)
{
    const struct str alias = spec->work_alias;
    if (!alias.len || sandbox_spec_is_in_work(alias) || sandbox_spec_mount_of(spec, alias))
        return;
    const char *name = NULL;
    CLEANUP(closep) const int root = open("/", O_PATH | O_CLOEXEC);
    CLEANUP(closep) const int parent = beneath_parent(root, alias.ptr + 1, BENEATH_MAKE, &name);
    const bool linked = parent >= 0 && symlinkat(SANDBOX_WORK, parent, name) == 0;
    (void)linked;
}

bool root_finish(const struct sandbox_spec *spec, const int *trees, const struct host_mounts *host,
                 struct str script, struct error *err)
{
    if (mount(NULL, SANDBOX_WORK, NULL, MS_REMOUNT | MS_NOSUID | MS_NODEV,
              mounts_disk_options(spec->disk).text) < 0)
        return fail_errno(err, "cannot limit the disk");
    if (script.ptr && !root_add_file(SANDBOX_SCRIPT, script))
        return fail_errno(err, "cannot write %s", SANDBOX_SCRIPT);
    if (!attach_mounts(spec, trees, host, err) || !worktree_files_cover(spec, err) ||
        !hidden_cover(spec, err) || !pins_apply(spec, err))
        return false;
    link_to_work(spec);
    if (!mounts_seal("/") || chdir(SANDBOX_WORK) < 0)
        return fail_errno(err, "cannot seal the sandbox's root");
    return true;
}

bool root_draft_rules(int *rules, struct error *err)
{
    if (!landlock_begin(rules, err) || !landlock_allow(*rules, "/", LANDLOCK_READ, err) ||
        !landlock_allow(*rules, "/dev", LANDLOCK_DEVICES, err))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(layout); i++)
        if (layout[i].kind == WRITABLE &&
            !landlock_allow(*rules, layout[i].path, LANDLOCK_WRITE, err))
            return false;
    return true;
}

bool root_restrict(int rules, const struct sandbox_spec *spec, struct error *err)
{
    for (size_t i = 0; i < spec->mount_count; i++)
        if (sandbox_spec_may_write(&spec->mounts[i]) &&
            !landlock_allow(rules, spec->mounts[i].at.ptr, LANDLOCK_WRITE, err))
            return false;
    return landlock_enforce(rules, err);
}
