/* json_edit - change one place of a settings file in JSON, and keep every other byte.
 *
 * The file may have comments and a byte order mark.
 *
 * Memory:  everything lives in the arena.
 * Errors:  ERR_INVALID if it is no JSON.
 */
#pragma once
#include "common/json.h"

struct json_file {
    struct str text;
    struct str bare; /* the same, with spaces for what is no JSON */
};

/* A value, and the bytes [from, to) that it has in the file. */
struct json_place {
    const struct json *value;
    size_t from, to;
    int depth; /* of the root: 0 */
};

MUST_CHECK bool json_edit_open(struct arena *arena, struct str text, struct json_file *out,
                               struct json_place *root, struct error *err);
/* `child` is one of the members or items of `parent`. */
struct json_place json_edit_find(const struct json_file *file, struct json_place parent,
                                 const struct json *child);

/* These give the file's new text. `lines` are indented to fit. */
MUST_CHECK bool json_edit_replace(struct arena *arena, const struct json_file *file,
                                  struct json_place place, struct str lines, struct str *out,
                                  struct error *err);
/* `lines` are a last member for an object, or a last item for an array. */
MUST_CHECK bool json_edit_append(struct arena *arena, const struct json_file *file,
                                 struct json_place parent, struct str lines, struct str *out,
                                 struct error *err);
