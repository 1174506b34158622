#include "executor/image/images.h"

#include "common/digest.h"
#include "executor/image/tree_hash.h"
#include "executor/image/untar.h"
#include "executor/system/beneath.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOME_PREFIX "warden-images-"

struct image {
    struct image *next;
    struct digest digest;
    pthread_mutex_t lock;
    bool unpacked;
    struct stat checked; /* of the file that last matched */
};

struct images {
    pthread_mutex_t lock;
    struct image *first;
    char *home;
    int home_fd; /* locked, to tell other executors that it is in use */
};

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

bool images_new(struct images **out, struct error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "no memory for images");
    **out = (struct images){.lock = PTHREAD_MUTEX_INITIALIZER, .home_fd = -1};
    return true;
}

void images_free(struct images *images)
{
    if (!images)
        return;
    if (images->home)
        remove_tree(images->home);
    closep(&images->home_fd);
    while (images->first) {
        struct image *image = images->first;
        images->first = image->next;
        free(image);
    }
    free(images->home);
    free(images);
}

/* A folder with nothing in it may be new, and not locked yet. */
static void remove_if_abandoned(const char *path)
{
    struct stat status;
    CLEANUP(closep) const int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
        faccessat(fd, "used", F_OK, 0) == 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        remove_tree(path);
}

static bool make_home(struct images *images, struct error *err)
{
    const char *given = getenv("TMPDIR"), *temporary = given && *given ? given : "/var/tmp";
    CLEANUP(freep) char *base = realpath(temporary, NULL);
    CLEANUP(freep) char *home = NULL;
    char pattern[PATH_MAX];
    if (!base || asprintf(&home, "%s/" HOME_PREFIX "XXXXXX", base) < 0)
        return fail_errno(err, "cannot unpack it in %s (TMPDIR)", temporary);

    glob_t others = {0};
    snprintf(pattern, sizeof pattern, "%s/" HOME_PREFIX "??????", base);
    if (glob(pattern, GLOB_NOSORT, NULL, &others) == 0)
        for (size_t i = 0; i < others.gl_pathc; i++)
            remove_if_abandoned(others.gl_pathv[i]);
    globfree(&others);

    CLEANUP(closep) int fd = mkdtemp(home) ? open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || flock(fd, LOCK_EX) < 0 || mknodat(fd, "used", S_IFREG | 0600, 0) < 0)
        return fail_errno(err, "cannot unpack it in %s (TMPDIR)", temporary);
    images->home = TAKE(home);
    images->home_fd = TAKE_FD(fd);
    return true;
}

/* With the lock held. */
static struct image *find_image(struct images *images, struct str sha256, struct error *err)
{
    if (!images->home && !make_home(images, err))
        return NULL;
    for (struct image *image = images->first; image; image = image->next)
        if (str_is(sha256, image->digest.hex))
            return image;
    struct image *image = malloc(sizeof *image);
    if (!image) {
        error_set(err, ERR_RETRY, "no memory for an image");
        return NULL;
    }
    *image = (struct image){.next = images->first, .lock = PTHREAD_MUTEX_INITIALIZER};
    snprintf(image->digest.hex, sizeof image->digest.hex, "%.*s", STR_ARG(sha256));
    return images->first = image;
}

static int make_top(const char *folder)
{
    return mkdir(folder, 0755) == 0 && chmod(folder, 0755) == 0 ? open(folder, O_RDONLY | O_CLOEXEC)
                                                                : -1;
}

static bool unpack(const struct images *images, const struct image *image, int file,
                   const char *folder, struct error *err)
{
    CLEANUP(closep)
    const int copy = openat(images->home_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (copy < 0)
        return fail_errno(err, "cannot copy it to %s", images->home);
    if (!pinned_copy(file, copy, str_from(image->digest.hex), err))
        return false;
    CLEANUP(closep)
    const int top = make_top(folder);
    const bool ready = top >= 0 && lseek(copy, 0, SEEK_SET) == 0;
    if (ready ? untar(copy, top, err) : fail_errno(err, "cannot make %s", folder))
        return true;
    remove_tree(folder);
    return false;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* With the image's lock held. What runs is always what was unpacked; a file that has changed since
 * is hashed again only so that the mismatch is told. */
static bool check(const struct images *images, struct image *image, const char *path,
                  const char *folder, struct error *err)
{
    struct stat status;
    CLEANUP(closep) const int file = beneath_root(path, O_RDONLY | O_NONBLOCK);
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno(err, "cannot read it");
    if (!S_ISREG(status.st_mode))
        return fail(err, ERR_INVALID, "it is not a plain file");
    if (!image->unpacked && !unpack(images, image, file, folder, err))
        return false;
    if (image->unpacked && !is_unchanged(&status, &image->checked) &&
        !pinned_copy(file, -1, str_from(image->digest.hex), err))
        return false;
    image->unpacked = true;
    image->checked = status;
    return true;
}

/* With the image's lock held. The folder is not looked at again: that would mean reading it all. */
static bool copy_tree(struct image *image, const char *path, const char *folder, struct error *err)
{
    if (image->unpacked)
        return true;
    CLEANUP(closep) const int from = beneath_root(path, O_PATH | O_DIRECTORY);
    if (from < 0)
        return fail_errno(err, "cannot read it");
    CLEANUP(closep) const int top = make_top(folder);
    struct digest found;
    image->unpacked = top < 0 ? fail_errno(err, "cannot make %s", folder)
                              : tree_hash_copy(from, top, &found, err) &&
                                    pinned_match(&found, str_from(image->digest.hex), err);
    if (!image->unpacked)
        remove_tree(folder);
    return image->unpacked;
}

static bool provide(struct images *images, const char *path, const struct pinned *pinned,
                    struct arena *arena, struct str *folder, struct error *err)
{
    pthread_mutex_lock(&images->lock);
    struct image *image = find_image(images, pinned->image_sha256, err);
    pthread_mutex_unlock(&images->lock);
    if (!image || !arena_printf(arena, folder, err, "%s/%s", images->home, image->digest.hex))
        return false;
    pthread_mutex_lock(&image->lock);
    const bool sound = pinned->image_is_folder ? copy_tree(image, path, folder->ptr, err)
                                               : check(images, image, path, folder->ptr, err);
    pthread_mutex_unlock(&image->lock);
    return sound;
}

bool images_provide(struct images *images, struct sandbox_spec *spec,
                    const struct host_paths *paths, struct arena *arena, struct error *err)
{
    const struct pinned *pinned = &spec->pinned;
    if (!pinned->image_file.len)
        return true;
    struct str file = pinned->image_file;
    struct sandbox_mount unpacked = {.at = STR_INIT(PINNED_IMAGE_AT)};
    return (host_paths_admit(paths, &file, pinned->image_is_folder ? HOST_COPY : HOST_READ, arena,
                             err) &&
            provide(images, file.ptr, pinned, arena, &unpacked.host, err) &&
            sandbox_spec_add_mount(spec, unpacked, err)) ||
           fail_context(err, "the image %s", pinned->image_file.ptr);
}
