#include "executor/staging/git_refs.h"

#include "executor/system/dir.h"

#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES = 512, MAX_TARGETS = 5, MAX_DEPTH = 16 };
#define PACKED_BYTES (16 * MIB)

bool git_refs_is_plain_name(struct str name)
{
    if (!str_starts(name, STR("refs/")) || str_starts(name, STR("refs/replace/")) ||
        name.len > NAME_BYTES || str_ends(name, STR(".lock")) || str_ends(name, STR("/")) ||
        str_count(name, STR("/.")) || str_count(name, STR("..")) || str_count(name, STR("//")))
        return false;
    for (size_t i = 0; i < name.len; i++)
        if ((unsigned char)name.ptr[i] <= ' ' || strchr("~^:?*[\\\x7f", name.ptr[i]))
            return false;
    return true;
}

bool git_refs_parse(struct git_refs *refs, struct str packed, struct error *err)
{
    struct str line;
    if (str_starts(packed, STR("# pack-refs with:")))
        str_cut(packed, '\n', &line, &packed);
    for (struct git_ref *last = NULL; packed.len;) {
        struct git_ref ref = {0};
        bool sound = str_cut(packed, '\n', &line, &packed);
        if (str_take_byte(&line, '^')) {
            if (sound && last && git_id_is_zero(last->peeled) && git_id_parse(line, &last->peeled))
                continue;
            sound = false;
        }
        /* git searches by halves, so out of order it would find another value than we do. */
        if (!sound || !str_cut(line, ' ', &line, &ref.name) || !git_id_parse(line, &ref.id) ||
            (last && str_compare(last->name, ref.name) >= 0))
            return fail(err, ERR_INVALID, "packed-refs is damaged");
        last = ARENA_PUSH(refs->arena, refs->packed, refs->packed_count, err);
        if (!last)
            return false;
        *last = ref;
    }
    return true;
}

bool git_refs_open(struct git_refs *refs, struct error *err)
{
    struct str text;
    return git_view_read(refs->view, GIT_PATH(refs->repository, STR("packed-refs")), PACKED_BYTES,
                         refs->arena, &text, err) &&
           git_refs_parse(refs, text, err);
}

static int compare_names(const void *a, const void *b)
{
    return str_compare(((const struct git_ref *)a)->name, ((const struct git_ref *)b)->name);
}

const struct git_ref *git_refs_find_packed(const struct git_refs *refs, struct str name)
{
    const struct git_ref key = {.name = name};
    return refs->packed ? bsearch(&key, refs->packed, refs->packed_count, sizeof key, compare_names)
                        : NULL;
}

bool git_refs_read(const struct git_refs *refs, struct str name, struct git_ref *out,
                   struct error *err)
{
    *out = (struct git_ref){.name = name};
    for (int i = 0; i < MAX_TARGETS; i++) {
        const struct git_path path = git_path_join(refs->repository, name);
        struct str text = {0};
        if (git_view_type(refs->view, str_from(path.text)) != S_IFDIR &&
            !git_view_read(refs->view, str_from(path.text), KIB, refs->arena, &text, err))
            return false;
        if (!text.ptr) {
            const struct git_ref *packed = git_refs_find_packed(refs, name);
            out->id = packed ? packed->id : out->id;
            return true;
        }
        text.len -= str_ends(text, STR("\n"));
        if (git_id_parse(text, &out->id) && !git_id_is_zero(out->id))
            return true;
        name = str_skip(text, strlen("ref: "));
        if (!str_starts(text, STR("ref: ")) || !git_refs_is_plain_name(name))
            break;
        out->target = i ? out->target : name;
    }
    return fail(err, ERR_INVALID, "the ref %.*s is damaged", STR_ARG(out->name));
}

struct visit {
    const struct git_refs *refs;
    bool (*each)(void *context, struct git_id id, struct error *err);
    void *context;
};

static bool visit_ref(const struct visit *visit, struct str name, struct error *err)
{
    struct git_ref ref;
    return !git_refs_read(visit->refs, name, &ref, err) || git_id_is_zero(ref.id) ||
           visit->each(visit->context, ref.id, err);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH
static bool visit_loose(const struct visit *visit, struct str name, int depth, struct error *err)
{
    const struct git_refs *refs = visit->refs;
    CLEANUP(closedirp)
    DIR *listing =
        dir_list_open(git_view_open_real_folder(refs->view, GIT_PATH(refs->repository, name)));
    if (!listing)
        return !git_refs_is_plain_name(name) || visit_ref(visit, name, err);
    for (const struct dirent *entry; depth < MAX_DEPTH && (entry = dir_next(listing));)
        if (!visit_loose(visit, GIT_PATH(name, str_from(entry->d_name)), depth + 1, err))
            return false;
    return true;
}

bool git_refs_each(const struct git_refs *refs,
                   bool (*each)(void *context, struct git_id id, struct error *err), void *context,
                   struct error *err)
{
    const struct visit visit = {refs, each, context};
    for (size_t i = 0; i < refs->packed_count; i++)
        if (git_refs_is_plain_name(refs->packed[i].name) &&
            !visit_ref(&visit, refs->packed[i].name, err))
            return false;
    return visit_ref(&visit, STR("HEAD"), err) && visit_loose(&visit, STR("refs"), 0, err);
}
