#include "executor/staging/git_tracked.h"

#include "executor/staging/git_worktree.h"
#include "executor/system/beneath.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>

struct kept_index {
    struct stat status;
    struct arena arena;
    struct git_index index;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept_index kept[8];
static size_t oldest;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static const struct git_index *index_at(struct git_view view, struct str path)
{
    struct stat status;
    struct error ignored;
    CLEANUP(closep) const int found = git_view_find(view, path, &status);
    if (found < 0)
        return NULL;
    for (size_t i = 0; i < ARRAY_LEN(kept); i++)
        if (is_same_file(&kept[i].status, &status))
            return &kept[i].index;
    struct kept_index *slot = &kept[oldest++ % ARRAY_LEN(kept)];
    arena_release(&slot->arena);
    *slot = (struct kept_index){.arena = arena_with_limit(4 * GIT_INDEX_BYTES)};
    if (!git_index_read(view, path, &slot->arena, &slot->index, &ignored))
        return NULL;
    slot->status = status;
    return &slot->index;
}

bool git_tracks(const char *folder, struct str path, bool by_name)
{
    CLEANUP(closep) const int real = beneath_root(folder, O_PATH | O_DIRECTORY);
    struct git_worktree worktree;
    CLEANUP(closep)
    const int linked =
        git_worktree_find(folder, &worktree) ? beneath_root(worktree.repository, O_PATH) : -1;
    const struct git_link link = {-1, linked, linked < 0 ? STR("") : str_from(worktree.name)};
    const struct git_view view = {-1, real, .link = linked < 0 ? NULL : &link};
    struct git_path repository;
    struct str top = path;
    do {
        if (!top.len)
            return false;
        top = git_path_parent(top);
    } while (!git_view_repository(view, top, &repository));

    pthread_mutex_lock(&lock);
    const struct git_index *index =
        index_at(view, GIT_PATH(str_from(repository.text), STR("index")));
    const struct git_entry *found =
        index ? git_index_find(index, str_skip(path, top.len + (top.len > 0))) : NULL;
    const struct git_id recorded = found ? found->id : (struct git_id){0};
    pthread_mutex_unlock(&lock);

    uint32_t mode = 0;
    struct git_id id;
    return found && ((by_name && git_view_type(view, GIT_PATH(top, STR(".git"))) == S_IFDIR) ||
                     (git_id_of_path(view, path, &mode, &id) && git_id_equal(id, recorded)));
}
