/* checkpoints - read them into a checkpoint index, from where wardens put them.
 *
 * Do so before the database's snapshot begins: a later checkpoint names events that it lacks.
 */
#pragma once
#include "common/config.h"
#include "warden/audit/checkpoint_index.h"

/* The first line of the newest may be cut, and is then ignored like any other garbage. */
enum checkpoints_part { CHECKPOINTS_ALL, CHECKPOINTS_NEWEST };
MUST_CHECK bool checkpoints_read_file(struct checkpoint_index *index, const char *path,
                                      enum checkpoints_part part, struct error *err);
/* Up to the topic's present end. *exists is false if there is no such topic. */
MUST_CHECK bool checkpoints_read_topic(struct checkpoint_index *index, const struct config *config,
                                       bool *exists, struct error *err);

/* The public keys whose records a holder of `own` accepts: the setting audit_keys, and that one. */
MUST_CHECK bool checkpoints_list_keys(struct arena *arena, const struct config *config,
                                      const struct sign_key *own, struct str_list *out,
                                      struct error *err);
