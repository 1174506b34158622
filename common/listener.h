/* listener - open a server's socket. */
#pragma once
#include "common/error.h"

/* `address`, from `setting`, is "host:port" or "[IPv6]:port". The caller closes the socket. */
MUST_CHECK bool listener_open(const char *setting, const char *address, int *out,
                              struct error *err);
