/* proxy_variables - the environment by which ordinary programs find the proxy and trust the CAs. */
#pragma once
#include "executor/egress/network.h"

/* Each is NAME=value, and lives as long as the arena. */
MUST_CHECK bool proxy_variables(struct arena *arena, const struct network *network,
                                struct str_list *out, struct error *err);
