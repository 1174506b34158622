/* authority - the certificate authority that signs the logins for a private Kafka. */
#pragma once
#include "common/arena.h"

struct authority;

/* Reads its key and certificate from the one file, or makes both files if that is not there. It
 * lives until the arena is released. */
MUST_CHECK bool authority_open(struct arena *arena, const char *key_path, const char *public_path,
                               struct authority **out, struct error *err);
/* Adds a new key and its certificate as PEM, whose subject is UID=name. A server's is for
 * 127.0.0.1. */
MUST_CHECK bool authority_issue(const struct authority *authority, struct str name, bool is_server,
                                struct buf *out, struct error *err);
