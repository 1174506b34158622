#include "executor/image/tree_hash.h"

#include "executor/sandbox/pinned.h"
#include "executor/system/beneath.h"
#include "executor/system/dir.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 64 };

struct walk {
    struct sha256_ctx hash;
    int depth;
    struct error *err;
};

/* A letter, and a text with its NUL. */
static void note(struct walk *walk, char letter, const char *text)
{
    sha256_update(&walk->hash, 1, (const uint8_t *)&letter);
    sha256_update(&walk->hash, strlen(text) + 1, (const uint8_t *)text);
}

static bool copy_file(struct walk *walk, int from, int to, const char *name)
{
    struct stat status;
    CLEANUP(closep) const int source = beneath_open(from, name, O_RDONLY | O_NONBLOCK);
    CLEANUP(closep)
    const int copy = to < 0 ? -1 : beneath_open(to, name, O_WRONLY | O_CREAT | O_EXCL);
    struct digest found;
    if (source < 0 || (to >= 0 && copy < 0) || fstat(source, &status) < 0)
        return fail_errno(walk->err, "%s", name);
    if (!S_ISREG(status.st_mode))
        return fail(walk->err, ERR_INVALID, "%s has changed", name);
    if (!pinned_hash(source, copy, &found, walk->err))
        return fail_context(walk->err, "%s", name);
    const bool runs = status.st_mode & 0111;
    note(walk, runs ? 'x' : 'f', name);
    note(walk, '=', found.hex);
    return to < 0 ||
           (fchmod(copy, runs ? 0755 : 0644) == 0 && /* Python's caches go by the time */
            futimens(copy, (struct timespec[]){status.st_mtim, status.st_mtim}) == 0) ||
           fail_errno(walk->err, "%s", name);
}

static bool copy_link(struct walk *walk, int from, int to, const char *name)
{
    char target[PATH_MAX] = "";
    if (readlinkat(from, name, target, sizeof target - 1) < 0 ||
        (to >= 0 && symlinkat(target, to, name) < 0))
        return fail_errno(walk->err, "%s", name);
    note(walk, 'l', name);
    note(walk, '=', target);
    return true;
}

static bool copy_entries(struct walk *walk, int from, int to);

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH
static bool copy_folder(struct walk *walk, int from, int to, const char *name)
{
    if (walk->depth == MAX_DEPTH)
        return fail(walk->err, ERR_INVALID, "its folders are over %d deep", MAX_DEPTH);
    if (to >= 0 && (mkdirat(to, name, 0755) < 0 || fchmodat(to, name, 0755, 0) < 0))
        return fail_errno(walk->err, "%s", name);
    CLEANUP(closep) const int source = beneath_open(from, name, O_PATH | O_DIRECTORY);
    CLEANUP(closep) const int copy = to < 0 ? -1 : beneath_open(to, name, O_PATH | O_DIRECTORY);
    if (source < 0 || (to >= 0 && copy < 0))
        return fail_errno(walk->err, "%s", name);
    note(walk, 'd', name);
    walk->depth++;
    const bool copied = copy_entries(walk, source, copy);
    walk->depth--;
    note(walk, 'e', "");
    return copied || fail_context(walk->err, "%s", name);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH
static bool copy_entry(struct walk *walk, int from, int to, const char *name)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return fail_errno(walk->err, "%s", name);
    if (S_ISDIR(status.st_mode))
        return copy_folder(walk, from, to, name);
    if (S_ISLNK(status.st_mode))
        return copy_link(walk, from, to, name);
    return !S_ISREG(status.st_mode) || copy_file(walk, from, to, name);
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH
static bool copy_entries(struct walk *walk, int from, int to)
{
    struct dirent **entries = NULL;
    const int count = scandirat(from, ".", &entries, dir_is_entry, by_name);
    bool copied = count >= 0 || fail_errno(walk->err, "cannot list it");
    for (int i = 0; i < count; i++) {
        copied = copied && copy_entry(walk, from, to, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return copied;
}

bool tree_hash_copy(int from, int to, struct digest *out, struct error *err)
{
    struct walk walk = {.err = err};
    sha256_init(&walk.hash);
    note(&walk, 't', "warden-tree-1");
    if (!copy_entries(&walk, from, to))
        return false;
    *out = digest_finish(walk.hash);
    return true;
}
