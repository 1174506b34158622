#include "executor/staging/git_objects.h"

#include "executor/system/dir.h"

#include <stdio.h>

enum { MAX_PACKS = 128 };
#define UNPACKED_BYTES (4096 * MIB)
#define PACK_PREFIX "pack/pack-"

struct git_named_pack {
    struct git_id name;
    struct git_pack pack;
};

struct arrival {
    struct git_objects *before;
    size_t added;
};

static bool is_loose(struct str name, struct git_id *id)
{
    char hex[GIT_ID_DIGITS + 1];
    if (name.len != GIT_ID_DIGITS + 1 || name.ptr[2] != '/')
        return false;
    snprintf(hex, sizeof hex, "%.2s%.38s", name.ptr, name.ptr + 3);
    return git_id_parse(str_from(hex), id);
}

static bool is_pack(struct str name, struct git_id *id)
{
    const size_t from = sizeof PACK_PREFIX - 1, to = from + GIT_ID_DIGITS;
    return str_starts(name, STR(PACK_PREFIX)) && git_id_parse(str_slice(name, from, to), id) &&
           str_is_among(str_skip(name, to), ".pack .idx");
}

bool git_objects_is_file(struct str name)
{
    struct git_id id;
    return is_loose(name, &id) || is_pack(name, &id);
}

static int open_file(const struct git_objects *objects, const char *name)
{
    struct stat status;
    return git_view_open(objects->view, GIT_PATH(str_from(objects->folder.text), str_from(name)),
                         &status);
}

static int open_loose(const struct git_objects *objects, struct git_id id)
{
    const struct git_hex hex = git_id_hex(id);
    char name[GIT_ID_DIGITS + 2];
    snprintf(name, sizeof name, "%.2s/%s", hex.text, hex.text + 2);
    return open_file(objects, name);
}

static int open_packed(const struct git_objects *objects, struct git_id id, const char *ending)
{
    char name[64];
    snprintf(name, sizeof name, PACK_PREFIX "%s%s", git_id_hex(id).text, ending);
    return open_file(objects, name);
}

static struct git_pack *pack_named(const struct git_objects *objects, struct git_id name)
{
    for (size_t i = 0; i < objects->pack_count; i++)
        if (git_id_equal(objects->packs[i].name, name))
            return &objects->packs[i].pack;
    return NULL;
}

static bool add_pack(struct git_objects *objects, struct str name, struct error *err)
{
    struct git_id id;
    struct error ignored;
    if (!is_pack(name, &id) || pack_named(objects, id))
        return true;
    CLEANUP(closep) int data = open_packed(objects, id, ".pack");
    CLEANUP(closep) int index = open_packed(objects, id, ".idx");
    struct git_pack pack = {.data = data, .index = index, .budget = &objects->budget};
    if (!git_pack_open(&pack, &ignored))
        return true;
    if (objects->pack_count == MAX_PACKS)
        return fail(err, ERR_INVALID, "it has over %d packs", MAX_PACKS);
    struct git_named_pack *added =
        ARENA_PUSH(&objects->arena, objects->packs, objects->pack_count, err);
    if (!added)
        return false;
    pack.data = TAKE_FD(data);
    pack.index = TAKE_FD(index);
    *added = (struct git_named_pack){id, pack};
    return true;
}

bool git_objects_open(struct git_view view, struct str repository, struct git_objects *out,
                      struct error *err)
{
    *out = (struct git_objects){.view = view,
                                .folder = git_path_join(repository, STR("objects")),
                                .budget = UNPACKED_BYTES,
                                .arena = arena_with_limit(MIB)};
    const struct str folder = str_from(out->folder.text);
    CLEANUP(closedirp)
    DIR *listing = dir_list_open(git_view_open_real_folder(view, GIT_PATH(folder, STR("pack"))));
    for (const struct dirent *entry; (entry = dir_next(listing));)
        if (!add_pack(out, GIT_PATH(STR("pack"), str_from(entry->d_name)), err))
            return false;
    for (size_t i = 0; view.only && i < view.only->count; i++)
        if (str_starts(view.only->items[i], folder) &&
            !add_pack(out, str_skip(view.only->items[i], folder.len + 1), err))
            return false;
    return true;
}

void git_objects_close(struct git_objects *objects)
{
    for (size_t i = 0; i < objects->pack_count; i++) {
        closep(&objects->packs[i].pack.data);
        closep(&objects->packs[i].pack.index);
    }
    arena_release(&objects->arena);
}

static const struct git_pack *pack_with(const struct git_objects *objects, struct git_id id,
                                        uint32_t *place)
{
    for (size_t i = 0; i < objects->pack_count; i++)
        if (git_pack_find(&objects->packs[i].pack, id, place))
            return &objects->packs[i].pack;
    return NULL;
}

bool git_objects_has(const struct git_objects *objects, struct git_id id)
{
    if (pack_with(objects, id, &(uint32_t){0}))
        return true;
    CLEANUP(closep) const int fd = open_loose(objects, id);
    return fd >= 0;
}

static bool check_name(struct git_id id, const struct git_object *object, struct error *err)
{
    return git_id_equal(git_object_id(object), id) ||
           fail(err, ERR_INVALID, "the object %s has a false name", git_id_hex(id).text);
}

bool git_objects_read(struct git_objects *objects, struct git_id id, struct git_object *out,
                      struct error *err)
{
    uint32_t place = 0;
    const struct git_pack *pack = pack_with(objects, id, &place);
    CLEANUP(closep) const int fd = pack ? -1 : open_loose(objects, id);
    if (!pack && fd < 0)
        return fail(err, ERR_INVALID, "the object %s is missing", git_id_hex(id).text);
    if (pack ? !git_pack_read(pack, place, out, err)
             : !git_unpack_loose(fd, &objects->budget, out, err))
        return fail_context(err, "the object %s", git_id_hex(id).text);
    return check_name(id, out, err);
}

/* SHA-1 has collisions, so a name that is taken already has to stand for the same bytes. */
static bool check_arrival(void *context, struct git_id id, const struct git_object *object,
                          struct error *err)
{
    struct arrival *arrival = context;
    if (!check_name(id, object, err))
        return false;
    if (!git_objects_has(arrival->before, id)) {
        arrival->added++;
        return true;
    }
    CLEANUP(git_object_release) struct git_object old = {0};
    return git_objects_read(arrival->before, id, &old, err) &&
           ((old.type == object->type && str_equal(old.content, object->content)) ||
            fail(err, ERR_INVALID, "two objects have the name %s", git_id_hex(id).text));
}

bool git_objects_check_new(struct git_objects *before, struct git_objects *after, struct str name,
                           size_t *added, struct error *err)
{
    struct arrival arrival = {before, 0};
    struct git_id id;
    bool sound = false;
    if (is_loose(name, &id)) {
        CLEANUP(closep) const int fd = open_loose(after, id);
        CLEANUP(git_object_release) struct git_object object = {0};
        sound = git_unpack_loose(fd, &after->budget, &object, err) &&
                check_arrival(&arrival, id, &object, err);
    } else {
        struct git_pack *pack = is_pack(name, &id) ? pack_named(after, id) : NULL;
        sound = pack ? pack->is_checked || git_pack_check(pack, check_arrival, &arrival, err)
                     : fail(err, ERR_INVALID, "it is no whole pack");
    }
    *added += arrival.added;
    return sound || fail_context(err, "objects/%.*s", STR_ARG(name));
}

bool git_objects_are_kept(const struct git_objects *before, const struct git_objects *after,
                          struct str name)
{
    struct git_id id;
    if (is_loose(name, &id))
        return git_objects_has(after, id);
    const struct git_pack *pack = is_pack(name, &id) ? pack_named(before, id) : NULL;
    for (uint32_t place = 0; pack && place < pack->count; place++)
        if (!git_pack_id(pack, place, &id) || !git_objects_has(after, id))
            return false;
    return pack != NULL;
}
