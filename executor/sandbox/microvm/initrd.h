/* initrd - what a guest's kernel starts from: our programs, its modules, and a seed of its own.
 *
 * It is put together here and not in the image, so that an image outlives an upgrade of warden.
 */
#pragma once
#include "common/arena.h"

#define INITRD_NAME "initrd"

/* Reads the part that all guests have in common. */
MUST_CHECK bool initrd_load(struct arena *arena, const char *image, struct str *common,
                            struct error *err);
/* Adds fresh random bytes, and gives an archive.h stream that holds it as INITRD_NAME. */
MUST_CHECK bool initrd_pack(struct str common, int *archive, struct error *err);
