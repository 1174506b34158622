/* checkpoints - read them into a dossier, from where wardens put them.
 *
 * Do so before the database's snapshot begins: a later checkpoint names events that it lacks.
 */
#pragma once
#include "common/config.h"
#include "warden/proof/dossier.h"

MUST_CHECK bool checkpoints_read_file(struct dossier *dossier, const char *path, struct error *err);
/* Up to the topic's present end. *exists is false if there is no such topic. */
MUST_CHECK bool checkpoints_read_topic(struct dossier *dossier, const struct config *config,
                                       bool *exists, struct error *err);
