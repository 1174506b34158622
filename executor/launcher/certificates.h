/* certificates - the CA certificates of a job that has a network, as OpenSSL and Java read them. */
#pragma once
#include "common/json.h"

/* `egress` is the job's member of that name, or NULL. Call it before the root is sealed. */
MUST_CHECK bool certificates_write(const struct json *egress, struct error *err);
