/* roles - who may do what in the database. Call these as the tables' owner, after migrating. */
#pragma once
#include "warden/store/store.h"

/* Lets the role that `address` signs in as do a warden's work, and no more: it can add to the
 * record and cannot change it. Creates the role, with the address's password, if there is none.
 * ERR_INVALID for a role that no grant could restrain. */
MUST_CHECK bool roles_set_up_server(struct txn *txn, const char *address, struct str *name,
                                    struct error *err);
/* Lets a role that exists read every view. */
MUST_CHECK bool roles_set_up_reader(struct txn *txn, struct str name, struct error *err);
/* Whether the role of this connection can change events. Any role may ask. */
MUST_CHECK bool roles_may_rewrite(struct txn *txn, bool *may, struct error *err);
