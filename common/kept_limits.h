/* kept_limits - how much is kept of output that a result has no room for. docs/api.md has more. */
#pragma once
#include "common/base.h"

#define KEPT_PART_BYTES (16 * MIB)
#define KEPT_JOB_BYTES (64 * MIB)    /* of all its parts together */
#define KEPT_PIECE_BYTES (176 * KIB) /* in one claim */
