/* job_secrets - the secrets that a job holds itself, in init.
 *
 * They come in a file of their own, which the launcher passes on unread. Init reads it last of all,
 * when every layer of the sandbox holds.
 */
#pragma once
#include "common/arena.h"

/* Adds each "NAME=value" of the file to our environment. The arena has to outlive that. */
MUST_CHECK bool job_secrets_take(int file, struct arena *arena, struct error *err);
