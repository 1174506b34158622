/* git_pack - unpack git's objects, from a file of their own or from a pack.
 *
 * Trust:   the files are hostile. An object has at most GIT_OBJECT_BYTES, and all that is unpacked
 *          is taken from a budget. Nothing is mapped, since a file may shrink.
 * Memory:  CLEANUP(git_object_release) struct git_object object = {0}.
 * Errors:  ERR_INVALID.
 */
#pragma once
#include "executor/staging/git_id.h"

#define GIT_OBJECT_BYTES (128 * MIB)

enum git_type { GIT_COMMIT = 1, GIT_TREE, GIT_BLOB, GIT_TAG };

struct git_object {
    enum git_type type;
    struct str content; /* a NUL follows */
};

struct git_pack {
    int data, index; /* NAME.pack and NAME.idx */
    uint32_t count;
    size_t *budget;
    bool is_checked;
    struct git_recent *recent; /* while it is checked */
};

void git_object_release(struct git_object *object);
struct git_id git_object_id(const struct git_object *object);
MUST_CHECK bool git_unpack_loose(int fd, size_t *budget, struct git_object *out, struct error *err);

/* Sets `count`. */
MUST_CHECK bool git_pack_open(struct git_pack *pack, struct error *err);
/* The objects have the places 0 to count - 1. */
MUST_CHECK bool git_pack_id(const struct git_pack *pack, uint32_t place, struct git_id *out);
MUST_CHECK bool git_pack_find(const struct git_pack *pack, struct git_id id, uint32_t *place);
MUST_CHECK bool git_pack_read(const struct git_pack *pack, uint32_t place, struct git_object *out,
                              struct error *err);

typedef bool git_object_fn(void *context, struct git_id id, const struct git_object *object,
                           struct error *err);
/* Fails unless git would find each object of the pack, under its true name. */
MUST_CHECK bool git_pack_check(struct git_pack *pack, git_object_fn *each, void *context,
                               struct error *err);
