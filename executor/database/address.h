/* address - a secret as a libpq connection string.
 *
 * Errors:  ERR_INVALID. None quotes the secret.
 */
#pragma once
#include "executor/host/secrets.h"

/* Whether libpq reads it as one. */
bool db_is_address(struct str value);
/* Refused if it is none, or names a server that is not among the secret's `hosts`. */
MUST_CHECK bool db_address_of(const struct secrets *secrets, struct str name, struct str *out,
                              struct error *err);
