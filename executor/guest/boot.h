/* boot - make a system of a bare kernel: random state, drivers, and the image as its root. */
#pragma once
#include "executor/sandbox/microvm/mux.h"

/* Gives the channel to the host. */
MUST_CHECK bool boot_system(struct wire *wire, struct error *err);
