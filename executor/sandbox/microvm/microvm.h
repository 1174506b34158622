/* microvm - the `microvm` level, for a level that brings machines of its own. */
#pragma once
#include "executor/sandbox/microvm/machine.h"

MUST_CHECK bool microvm_open_with(machine_open_fn *open_maker,
                                  const struct sandbox_options *options, struct sandbox_pool **out,
                                  struct error *err);
