/* git_index - read git's index, versions 2 to 4: the files that it tracks.
 *
 * Trust:   the bytes are hostile. Entries have to be in order and have plain paths.
 * Memory:  an index points into the bytes and the arena.
 * Errors:  ERR_INVALID, also for a split or sparse index and that of a SHA-256 repository.
 */
#pragma once
#include "common/digest.h"
#include "executor/staging/git_id.h"

#define GIT_INDEX_BYTES (128 * MIB)

struct git_entry {
    struct str path;
    struct git_id id;
    uint32_t mode;
    uint8_t stage;     /* not 0 in a conflict */
    bool is_unchecked; /* git takes the file to be unchanged, without looking */
    bool is_promised;  /* by `git add -N`: it has no content yet */
};

struct git_index {
    const struct git_entry *entries;
    size_t count;
    struct str trees;      /* the ids of folders, which git commits without checking them */
    bool has_other_caches; /* that we cannot check */
};

MUST_CHECK bool git_index_parse(struct str bytes, struct arena *arena, struct git_index *out,
                                struct error *err);
/* A file that is not there has no entries. So has `out` after a failure. */
MUST_CHECK bool git_index_read(struct git_view view, struct str path, struct arena *arena,
                               struct git_index *out, struct error *err);
/* Of its entries alone, since even `git status` rewrites the rest. Empty if it is not an index. */
struct digest git_index_digest(struct git_view view, struct str path);
struct digest git_index_digest_found(int handle); /* of what an O_PATH descriptor names */
const struct git_entry *git_index_find(const struct git_index *index, struct str path);
bool git_index_has_beneath(const struct git_index *index, struct str folder);
/* Fails unless each id in `trees` is what the entries add up to. */
MUST_CHECK bool git_index_check_trees(const struct git_index *index, struct error *err);
