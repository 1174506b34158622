/* replay - which verdicts of the past a draft of the rules would change.
 *
 * Memory:  constant, but for what limits and marks remember. Changes wait in temporary files.
 */
#pragma once
#include "warden/authoring/request_log.h"

/* In the order in which they are printed. */
enum replay_change {
    REPLAY_LOOSENED,
    REPLAY_UNDECIDED, /* the draft needs findings of its code or its change set, and has none */
    REPLAY_TIGHTENED,
    REPLAY_RECLASSED, /* between deny and invalid */
    REPLAY_CHANGES,
};

struct replay {
    const struct rules *draft;
    const struct rules *old; /* NULL: the verdicts that were recorded */
    bool as_json;
    int64_t counts[REPLAY_CHANGES]; /* the result */
};

/* Prints the changes to standard output. */
MUST_CHECK bool replay_run(struct replay *replay, struct request_log *log, struct error *err);
