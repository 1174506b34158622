/* patch - the files that a patch of Codex's changes.
 *
 * Trust:   the patch is hostile. Codex is lenient about spaces, so whatever it could take for a
 *          file's header is one here too. What else it may come to understand is refused.
 * Memory:  the files point into the text.
 * Errors:  ERR_INVALID.
 */
#pragma once
#include "common/arena.h"

struct patch {
    struct patch_file {
        struct str path;
        struct str text; /* its header and its hunks */
    } * files;           /* a move gives two */
    size_t count;
};

MUST_CHECK bool patch_parse(struct arena *arena, struct str text, struct patch *out,
                            struct error *err);
