#include "warden/policy/run/pins.h"

#include "common/digest.h"
#include "common/json.h"
#include "warden/policy/condition.h"
#include "warden/policy/syntax/path.h"

#include <ctype.h>

enum { MAX_PROGRAMS = 32 };

static bool load_digest(struct arena *arena, const struct node *node, struct str *out,
                        struct error *err)
{
    char hex[2 * DIGEST_BYTES];
    bool sound = node->kind == NODE_SCALAR && node->text.len == sizeof hex;
    for (size_t i = 0; sound && i < sizeof hex; i++) {
        hex[i] = (char)tolower((unsigned char)node->text.ptr[i]);
        sound = isxdigit((unsigned char)hex[i]);
    }
    return sound ? arena_copy(arena, (struct str){hex, sizeof hex}, out, err)
                 : node_fail(node, err,
                             "expected a SHA-256: the 64 hex digits that sha256sum prints");
}

static bool load_program(struct arena *arena, const struct node *node, struct pins *pins,
                         struct error *err)
{
    const struct str path = node->key->text;
    if (!path_is_absolute(path) || str_find(path, STR("${")) < path.len)
        return node_fail(
            node->key, err,
            "pin a program by the whole, fixed path that the job sees, like /usr/bin/git");
    if (pins->count == MAX_PROGRAMS)
        return node_fail(node->key, err, "a tool can pin %d files at most; for more, use an image",
                         MAX_PROGRAMS);
    struct pin *pin = ARENA_PUSH(arena, pins->programs, pins->count, err);
    if (!pin)
        return false;
    if (!path_fold(arena, (struct str){0}, path, &pin->path, err))
        return condition_blame(node->key, err);
    for (const struct pin *earlier = pins->programs; earlier < pin; earlier++)
        if (str_equal(earlier->path, pin->path))
            return node_fail(node->key, err, "this file is pinned twice; remove one");
    return load_digest(arena, node, &pin->sha256, err);
}

static bool load_path(struct arena *arena, const struct node *map, const char *keys,
                      struct pinned_path *out, struct error *err)
{
    const struct node *path = NULL, *sha256 = NULL;
    if (!map)
        return true;
    if (!node_expect_keys(map, keys, err))
        return false;
    out->key = node_get(map, "folder") ? "folder" : "file";
    if (node_get(map, "folder") && node_get(map, "file"))
        return node_fail(map, err, "give a file or a folder, not both");
    return node_require(map, out->key, &path, err) && node_require(map, "sha256", &sha256, err) &&
           host_path_load(arena, path, &out->path, err) &&
           load_digest(arena, sha256, &out->sha256, err);
}

static bool put_path(struct arena *arena, struct buf *out, const char *name,
                     const struct pinned_path *pinned, const struct scope *scope, struct error *err)
{
    struct str path;
    if (!pinned->key)
        return true;
    if (!host_path_fill(arena, &pinned->path, scope, &path, err))
        return fail(err, err->kind, "the tool's %s %s", name, err->text);
    json_open(out, name, '{');
    json_put_string(out, pinned->key, path);
    json_put_string(out, "sha256", pinned->sha256);
    json_close(out, '}');
    return true;
}

bool pins_load(struct arena *arena, const struct node *sandbox, struct pins *out, struct error *err)
{
    const struct node *programs = node_get(sandbox, "pins"), *image = node_get(sandbox, "image");
    *out = (struct pins){0};
    if (programs && !node_expect(programs, NODE_MAP, err))
        return false;
    NODE_EACH (node, programs)
        if (!load_program(arena, node, out, err))
            return false;
    return load_path(arena, image, "file folder sha256", &out->image, err) &&
           load_path(arena, node_get(sandbox, "module"), "file sha256", &out->module, err);
}

bool pins_put(struct arena *arena, struct buf *out, const struct pins *pins,
              const struct scope *scope, struct error *err)
{
    if (pins->count) {
        json_open(out, "pins", '{');
        for (size_t i = 0; i < pins->count; i++) {
            json_put_key(out, pins->programs[i].path);
            json_put_string(out, NULL, pins->programs[i].sha256);
        }
        json_close(out, '}');
    }
    return put_path(arena, out, "image", &pins->image, scope, err) &&
           put_path(arena, out, "module", &pins->module, scope, err);
}
