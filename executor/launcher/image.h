/* image - fill a sandbox's root from an unpacked image, in init. */
#pragma once
#include "common/error.h"

/* The image is attached at PINNED_IMAGE_AT, and what came from the host is gone. What the root
 * still has stays: /dev, /proc, /tmp and our files in /etc. Changes the working directory. */
MUST_CHECK bool image_spread(struct error *err);
