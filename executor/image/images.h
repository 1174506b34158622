/* images - root images, each unpacked once into a folder that only this executor uses.
 *
 * The folder is made in TMPDIR, or else /var/tmp, when the first image is needed, and goes when the
 * executor ends. That of an executor that was killed goes when the next one makes its own.
 *
 * Trust:   no byte of a file is parsed before its digest has been checked.
 * Threads: any. A job waits only for the image that it needs.
 */
#pragma once
#include "executor/host/host_paths.h"

struct images;

MUST_CHECK bool images_new(struct images **out, struct error *err);
void images_free(struct images *images); /* once no job runs; NULL is fine */

/* If the spec has an image: admits its file, checks it, and adds the unpacked image to the mounts.
 * Call it after host_paths_admit_mounts(). */
MUST_CHECK bool images_provide(struct images *images, struct sandbox_spec *spec,
                               const struct host_paths *paths, struct arena *arena,
                               struct error *err);
