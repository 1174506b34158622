/* boot - make a system of a guest's bare kernel: random state, drivers, and the image as its root.
 */
#pragma once
#include "common/error.h"

/* Gives the channel to the host. */
MUST_CHECK bool boot_system(int *wire, struct error *err);
