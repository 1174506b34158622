#include "executor/staging/hide_search.h"

#include "common/clock.h"
#include "common/glob.h"
#include "executor/staging/git_settings.h"
#include "executor/staging/git_view.h"
#include "executor/system/beneath.h"
#include "executor/system/dir.h"
#include "executor/system/path_fd.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { KEPT_SEARCHES = 16, MAX_DEPTH = 256, RETRY_WATCHING_MS = 60 * 1000 };
enum { ZFS_MAGIC = 0x2fc12fc1 };
#define FOUND_BYTES (32 * MIB)

struct folder {
    struct search *search;
    void *children; /* a tsearch() tree, by name */
    struct buf found;
    int watch, depth;
    bool is_listed, matches;
    const char *name; /* the end of `path` */
    char path[];      /* from the top */
};

struct search {
    struct buf key; /* the query's host, at and patterns */
    struct hide_inode top_inode, *inodes;
    size_t inode_count;
    struct folder *top;
    void *watches;       /* a tsearch() tree of folders, by watch */
    int inotify, mounts; /* -1 unless all that is listed is watched */
    int64_t walk_until_ms, used_ms;
    unsigned users; /* under `kept.lock`, like `key` and `used_ms`; the rest is under `lock` */
    pthread_mutex_t lock;
};

struct walk {
    const struct hide_query *query;
    struct str *names; /* the last segment of each glob */
    int top;
    struct buf *out;
    struct error *err;
    bool failed;
};

static struct {
    atomic_bool is_watching;
    pthread_mutex_t lock;
    struct search searches[KEPT_SEARCHES];
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

void hide_search_start_watching(void)
{
    for (size_t i = 0; !kept.is_watching && i < KEPT_SEARCHES; i++) {
        kept.searches[i] = (struct search){.inotify = -1, .mounts = -1};
        pthread_mutex_init(&kept.searches[i].lock, NULL);
    }
    kept.is_watching = true;
}

int hide_inode_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct hide_inode));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct folder *)a)->name, ((const struct folder *)b)->name);
}

static int compare_watches(const void *a, const void *b)
{
    return ((const struct folder *)a)->watch - ((const struct folder *)b)->watch;
}

static void folder_free(void *item)
{
    struct folder *folder = item;
    tdestroy(folder->children, folder_free);
    if (folder->watch >= 0) {
        tdelete(folder, &folder->search->watches, compare_watches);
        if (folder->search->inotify >= 0)
            inotify_rm_watch(folder->search->inotify, folder->watch);
    }
    buf_release(&folder->found);
    free(folder);
}

static struct folder *folder_new(struct search *search, const struct folder *parent,
                                 struct str path, size_t name_len, bool matches)
{
    struct folder *folder = calloc(1, sizeof *folder + path.len + 1);
    if (!folder)
        return NULL;
    *folder = (struct folder){.search = search,
                              .found = buf_with_limit(FOUND_BYTES),
                              .watch = -1,
                              .depth = parent ? parent->depth + 1 : 0,
                              .matches = matches,
                              .name = folder->path + path.len - name_len};
    memcpy(folder->path, path.ptr, path.len);
    return folder;
}

static void stop_watching(struct search *search)
{
    closep(&search->inotify);
    closep(&search->mounts);
    search->inotify = search->mounts = -1;
}

static void forget(struct search *search)
{
    stop_watching(search);
    if (search->top)
        folder_free(TAKE(search->top));
}

/* Not those that change without this kernel's knowing, like NFS and FUSE. */
static bool reports_changes(int fd)
{
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
                                     ZFS_MAGIC};
    struct statfs system;
    const uint32_t type = fstatfs(fd, &system) == 0 ? (uint32_t)system.f_type : 0;
    for (size_t i = 0; i < ARRAY_LEN(local); i++)
        if (type == local[i])
            return true;
    return false;
}

static void watch(struct folder *folder, int fd)
{
    struct search *search = folder->search;
    if (search->inotify < 0 || folder->watch >= 0)
        return;
    const uint32_t events = IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_MASK_CREATE;
    if (reports_changes(fd))
        folder->watch = inotify_add_watch(search->inotify, path_fd_path(fd).text, events);
    if (folder->watch < 0 || !tsearch(folder, &search->watches, compare_watches)) {
        stop_watching(search);
        search->walk_until_ms = clock_monotonic_ms() + RETRY_WATCHING_MS;
    }
}

/* False if nothing that is known can be trusted any more. */
static bool take_event(struct search *search, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW)
        return false;
    struct folder key = {.watch = event->wd, .name = event->name};
    struct folder **found = tfind(&key, &search->watches, compare_watches);
    if (!found || (event->len && (event->mask & IN_ATTRIB)))
        return true;
    struct folder *folder = *found;
    folder->is_listed = false;
    found = event->len ? tfind(&key, &folder->children, compare_names) : NULL;
    if (found) {
        struct folder *child = *found;
        tdelete(child, &folder->children, compare_names);
        folder_free(child);
    }
    return folder != search->top || !(event->mask & IN_IGNORED);
}

static bool catch_up(struct search *search)
{
    if (search->inotify < 0 || poll(&(struct pollfd){search->mounts, POLLPRI, 0}, 1, 0) != 0)
        return false;
    _Alignas(struct inotify_event) char events[16 * KIB];
    for (ssize_t len; (len = read(search->inotify, events, sizeof events)) > 0;) {
        for (const char *at = events; at < events + len;) {
            const struct inotify_event *event = (const void *)at;
            if (!take_event(search, event))
                return false;
            at += sizeof *event + event->len;
        }
    }
    return errno == EAGAIN;
}

static struct git_path seen_path(const struct walk *walk, const struct folder *folder,
                                 struct str name)
{
    return git_path_join(walk->query->at, GIT_PATH(str_from(folder->path), name));
}

static bool matches(const struct walk *walk, const struct folder *folder, struct str name)
{
    for (size_t i = 0; i < walk->query->globs.count; i++) {
        /* Nearly every name fails here, which is what makes a walk quick. */
        const struct str wanted = walk->names[i];
        const char first = wanted.ptr[0], last = wanted.ptr[wanted.len - 1];
        if ((first == '*' || first == name.ptr[0]) &&
            (last == '*' || last == name.ptr[name.len - 1]) && glob_matches(wanted, name) &&
            glob_matches(walk->query->globs.items[i], str_from(seen_path(walk, folder, name).text)))
            return true;
    }
    return false;
}

/* Whether the start of a glob matches this link. A start that matches the top as well says nothing
 * of the link's name, so what it leads to is found under its own. */
static bool is_on_the_way(const struct walk *walk, const struct folder *folder, struct str name)
{
    const struct git_path path = seen_path(walk, folder, name);
    const struct str_list globs = walk->query->globs;
    for (size_t i = 0; i < globs.count; i++)
        for (struct str start = globs.items[i]; (start = git_path_parent(start)).len;)
            if (glob_matches(start, str_from(path.text)) &&
                !(str_ends(start, STR("**")) && glob_matches(start, walk->query->at)))
                return true;
    return false;
}

static void note(const struct walk *walk, struct folder *folder, enum hide_find what,
                 struct str name)
{
    const struct str host = walk->query->host;
    buf_printf(&folder->found, "%c%s/%s%s%s%c", what, host.len > 1 ? host.ptr : "", folder->path,
               folder->path[0] ? "/" : "", name.ptr, '\0');
}

static bool add_child(struct folder *folder, struct str name, bool is_match)
{
    if (tfind(&(struct folder){.name = name.ptr}, &folder->children, compare_names))
        return true;
    struct folder *child = folder_new(folder->search, folder,
                                      GIT_PATH(str_from(folder->path), name), name.len, is_match);
    if (child && tsearch(child, &folder->children, compare_names))
        return true;
    free(child);
    return false;
}

/* Sets errno. */
static bool take_entry(const struct walk *walk, struct folder *folder, int fd,
                       const struct dirent *entry)
{
    const struct search *search = folder->search;
    const struct str name = str_from(entry->d_name);
    struct stat status = {.st_mode = DTTOIF(entry->d_type)};
    if ((entry->d_type == DT_UNKNOWN || (entry->d_type == DT_REG && search->inode_count)) &&
        fstatat(fd, name.ptr, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT;
    const bool is_match = folder->matches || matches(walk, folder, name);
    const struct hide_inode inode = {status.st_dev, status.st_ino};
    if (S_ISDIR(status.st_mode)) {
        const bool is_covered =
            is_match && walk->query->covers(walk->query->patterns,
                                            str_from(seen_path(walk, folder, name).text));
        if (is_match && (!folder->matches || !is_covered))
            note(walk, folder, HIDE_FOUND_FOLDER, name);
        return add_child(folder, name, is_covered);
    }
    if (is_match)
        note(walk, folder, HIDE_FOUND_FILE, name);
    else if (S_ISLNK(status.st_mode) && is_on_the_way(walk, folder, name))
        note(walk, folder, HIDE_FOUND_WAY, name);
    if (S_ISREG(status.st_mode) && git_settings_is_name(name))
        note(walk, folder, HIDE_FOUND_SETTINGS, name);
    /* Even if it matches, since there may be an exception for this name. */
    if (search->inode_count &&
        bsearch(&inode, search->inodes, search->inode_count, sizeof inode, hide_inode_compare))
        note(walk, folder, HIDE_FOUND_INODE, name);
    return true;
}

/* Sets errno. */
static bool list(const struct walk *walk, struct folder *folder)
{
    buf_clear(&folder->found);
    errno = ENAMETOOLONG;
    if (folder->depth > MAX_DEPTH ||
        strlen(folder->path) + walk->query->host.len + walk->query->at.len + NAME_MAX >= PATH_MAX)
        return false;
    const char *path = folder->path[0] ? folder->path : ".";
    CLEANUP(closedirp)
    DIR *listing = dir_list_open(beneath_open(walk->top, path, O_RDONLY | O_DIRECTORY));
    if (!listing)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP; /* it has just gone */
    watch(folder, dirfd(listing));
    for (const struct dirent *entry; (entry = dir_next(listing));)
        if (!take_entry(walk, folder, dirfd(listing), entry))
            return false;
    folder->is_listed = errno == 0;
    return folder->is_listed || errno == ENOENT;
}

static void visit(const void *node, VISIT order, void *context)
{
    struct walk *walk = context;
    struct folder *folder = *(struct folder *const *)node;
    if (walk->failed || (order != postorder && order != leaf))
        return;
    struct str found = {0};
    if (!folder->is_listed && !list(walk, folder)) {
        walk->failed = true;
        error_set(walk->err, ERR_INVALID, "`hide` has to search all of %s, but cannot list %s: %s",
                  walk->query->host.ptr, folder->path[0] ? folder->path : "it", strerror(errno));
    } else if (folder->found.len && !buf_finish(&folder->found, &found, walk->err)) {
        walk->failed = true;
    }
    buf_add(walk->out, found);
    twalk_r(folder->children, visit, walk);
}

static bool take_inodes(struct search *search, const struct hide_query *query, struct error *err)
{
    const size_t size = query->inode_count * sizeof *query->inodes;
    if (!size || (query->inode_count == search->inode_count &&
                  memcmp(query->inodes, search->inodes, size) == 0))
        return true;
    forget(search);
    free(search->inodes);
    search->inodes = malloc(size);
    search->inode_count = search->inodes ? query->inode_count : 0;
    if (!search->inodes)
        return fail(err, ERR_RETRY, "no memory to search for hidden files");
    memcpy(search->inodes, query->inodes, size);
    return true;
}

static bool run(struct search *search, const struct hide_query *query, struct buf *out,
                struct error *err)
{
    struct stat status;
    CLEANUP(closep) const int top = beneath_root(query->host.ptr, O_PATH | O_DIRECTORY);
    if (top < 0 || fstat(top, &status) < 0)
        return fail_errno(err, "cannot search %s", query->host.ptr);
    const struct hide_inode inode = {status.st_dev, status.st_ino};
    if (!take_inodes(search, query, err))
        return false;
    if (hide_inode_compare(&inode, &search->top_inode) != 0 || !catch_up(search)) {
        forget(search);
        search->top_inode = inode;
        if (clock_monotonic_ms() >= search->walk_until_ms)
            search->mounts = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC);
        if (search->mounts >= 0)
            search->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    }
    if (!search->top)
        search->top =
            folder_new(search, NULL, STR(""), 0, query->covers(query->patterns, query->at));
    CLEANUP(freep) struct str *names = calloc(query->globs.count + 1, sizeof *names);
    if (!search->top || !names)
        return fail(err, ERR_RETRY, "no memory to search for hidden files");
    for (size_t i = 0; i < query->globs.count; i++) {
        const struct str glob = query->globs.items[i], parent = git_path_parent(glob);
        names[i] = str_skip(glob, parent.len + (glob.ptr[parent.len] == '/'));
    }
    struct walk walk = {query, names, top, out, err, false};
    visit(&search->top, leaf, &walk);
    return !walk.failed;
}

static void clear(struct search *search)
{
    forget(search);
    free(TAKE(search->inodes));
    search->inode_count = 0;
}

/* The one with this key, or else the longest unused. NULL if all are in use. */
static struct search *take_kept(struct buf *key)
{
    struct search *chosen = NULL;
    bool is_same = false;
    pthread_mutex_lock(&kept.lock);
    for (struct search *each = kept.searches; !is_same && each < kept.searches + KEPT_SEARCHES;
         each++) {
        is_same = each->key.len == key->len && memcmp(each->key.ptr, key->ptr, key->len) == 0;
        if (is_same || (!each->users && (!chosen || each->used_ms < chosen->used_ms)))
            chosen = each;
    }
    if (chosen && !is_same) {
        const struct buf old = chosen->key;
        chosen->key = *key;
        *key = old;
        chosen->walk_until_ms = 0;
        clear(chosen);
    }
    if (chosen) {
        chosen->users++;
        chosen->used_ms = clock_monotonic_ms();
    }
    pthread_mutex_unlock(&kept.lock);
    return chosen;
}

bool hide_search(const struct hide_query *query, struct buf *out, struct error *err)
{
    CLEANUP(buf_release) struct buf key = buf_with_limit(MIB);
    buf_printf(&key, "%s%c%s", query->host.ptr, '\0', query->at.ptr);
    for (size_t i = 0; i < query->patterns.count; i++)
        buf_printf(&key, "%c%.*s", '\0', STR_ARG(query->patterns.items[i]));
    struct search *search =
        kept.is_watching && !query->is_rare && key.state == BUF_OK ? take_kept(&key) : NULL;
    if (!search) {
        CLEANUP(clear)
        struct search once = {.inotify = -1, .mounts = -1, .walk_until_ms = INT64_MAX};
        return run(&once, query, out, err);
    }
    pthread_mutex_lock(&search->lock);
    const bool done = run(search, query, out, err);
    pthread_mutex_unlock(&search->lock);
    pthread_mutex_lock(&kept.lock);
    search->users--;
    pthread_mutex_unlock(&kept.lock);
    return done;
}
