/* role_check - for `doctor`: the rights that a database's role has beyond what SQL tools need. */
#pragma once
#include "common/config.h"

/* Prints a row for each secret that is a connection string. `read_only` names, with spaces between,
 * those whose tools never write. False if a database cannot be reached; too many rights are only a
 * warning. */
bool role_check_print(const struct config *config, const char *read_only);
