/* proxy_env - what a sandbox needs so that ordinary programs find the ways out of a network grant.
 */
#pragma once
#include "executor/egress/network.h"
#include "executor/sandbox/sandbox.h"

/* The doors' ports come first, in their order, and then the proxy's. */
MUST_CHECK bool proxy_env_describe(struct arena *arena, const struct network *network,
                                   struct sandbox_outlets *out, struct error *err);
