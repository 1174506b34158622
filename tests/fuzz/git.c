/* The readers of git's files stay within their input and their budget. */
#include "tests/fuzz/fuzz.h"

#include "common/io.h"
#include "executor/staging/git_commits.h"
#include "executor/staging/git_ignore.h"
#include "executor/staging/git_index.h"
#include "executor/staging/git_refs.h"

#include <sys/mman.h>

FUZZ_TARGET(git_index)
{
    struct error err = {0};
    struct git_index index;
    if (!FUZZ_ACCEPTS(git_index_parse(input, arena, &index, &err)))
        return;
    for (size_t i = 0; i < index.count; i++) {
        const struct str path = index.entries[i].path, folder = git_path_parent(path);
        REQUIRE(git_index_find(&index, path) && !str_starts(path, STR("/")));
        REQUIRE(!str_count(path, STR("/../")) && !str_count(path, STR("/.git/")));
        REQUIRE(!folder.len || git_index_has_beneath(&index, folder));
    }
    FUZZ_ACCEPTS(git_index_check_trees(&index, &err));
}

/* Its first line is a path as well. */
FUZZ_TARGET(git_text)
{
    struct error err = {0};
    struct git_ignore ignore;
    struct git_commit commit;
    struct git_refs refs = {.arena = arena};
    struct git_file file;
    struct str path, name, rest;
    str_cut(input, '\n', &path, &rest);
    if (FUZZ_ACCEPTS(git_ignore_parse(rest, arena, &ignore, &err)))
        REQUIRE(git_ignore_judge(&ignore, path, false) == GIT_UNSAID ||
                git_ignore_judge(&ignore, path, true) != GIT_UNSAID);
    if (FUZZ_ACCEPTS(git_commit_parse(input, &commit, &err)))
        REQUIRE(!str_has(commit.subject, '\n') && !str_has(commit.author, '\n'));
    if (FUZZ_ACCEPTS(git_refs_parse(&refs, input, &err)))
        for (size_t i = 0; i < refs.packed_count; i++)
            REQUIRE(git_refs_find_packed(&refs, refs.packed[i].name) == &refs.packed[i]);
    for (rest = input; rest.len && FUZZ_ACCEPTS(git_tree_take(&rest, &name, &file, &err));)
        REQUIRE(name.len && !str_has(name, '/') && !str_is(name, ".."));
}

static int file_of(struct str bytes)
{
    struct error err = {0};
    const int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && io_write_all(fd, bytes, &err));
    return fd;
}

static bool take_object(void *context, struct git_id id, const struct git_object *object,
                        struct error *err)
{
    (void)context, (void)id, (void)err;
    REQUIRE(object->content.ptr[object->content.len] == '\0');
    return true;
}

/* A loose object, or a pack and then its index. */
FUZZ_TARGET(git_pack)
{
    (void)arena;
    struct error err = {0};
    size_t budget = MIB;
    const size_t split = str_find(input, STR("\377tOc"));
    CLEANUP(closep) const int data = file_of(str_slice(input, 0, split));
    CLEANUP(closep) const int index = file_of(str_skip(input, split));
    CLEANUP(git_object_release) struct git_object object = {0};
    struct git_pack pack = {.data = data, .index = index, .budget = &budget};
    if (FUZZ_ACCEPTS(git_unpack_loose(data, &budget, &object, &err)))
        take_object(NULL, git_object_id(&object), &object, &err);
    if (!FUZZ_ACCEPTS(git_pack_open(&pack, &err)))
        return;
    for (uint32_t place = 0; place < pack.count; place++) {
        git_object_release(&object);
        if (FUZZ_ACCEPTS(git_pack_read(&pack, place, &object, &err)))
            take_object(NULL, git_object_id(&object), &object, &err);
    }
    FUZZ_ACCEPTS(git_pack_check(&pack, take_object, NULL, &err));
    REQUIRE(budget <= MIB);
}
