/* pinned - a spec's `pins`, `image` and `module`, and the check of a file against its digest.
 *
 * A file is hashed while it is copied to where nobody else can write, and only the copy is used.
 *
 * Memory:  points into the JSON tree.
 */
#pragma once
#include "common/digest.h"
#include "common/json.h"

/* The executor adds an unpacked image to the spec's mounts, at this place. */
#define PINNED_IMAGE_AT "/job/image"

struct pinned {
    const struct json *programs;         /* digests, by the paths that the job sees; or NULL */
    struct str image_file, image_sha256; /* zeroed if there is no image */
    bool image_is_folder;
    struct str module_file, module_sha256; /* zeroed if there is no module */
};

MUST_CHECK bool pinned_parse(const struct json *sandbox, struct pinned *out, struct error *err);
void pinned_put(struct buf *out, const struct pinned *pinned); /* as members of a sandbox */

/* Reads `from` to its end, and writes it to `to` unless that is -1. */
MUST_CHECK bool pinned_hash(int from, int to, struct digest *out, struct error *err);
/* ERR_INVALID, naming the digest that was found, unless it is `sha256`. */
MUST_CHECK bool pinned_match(const struct digest *found, struct str sha256, struct error *err);
/* Both in one. */
MUST_CHECK bool pinned_copy(int from, int to, struct str sha256, struct error *err);
