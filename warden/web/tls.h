/* tls - the server's certificate and key, from the settings. */
#pragma once
#include "common/config.h"

#include <microhttpd.h>

struct tls {
    unsigned flags;                   /* for MHD_start_daemon(); 0 without TLS */
    struct MHD_OptionItem options[4]; /* for MHD_OPTION_ARRAY; they point into the arena */
};

MUST_CHECK bool tls_load(const struct config *config, struct arena *arena, struct tls *out,
                         struct error *err);
/* Whether browsers reach us over TLS: our own, or a proxy's. */
bool tls_is_used(const struct config *config);
