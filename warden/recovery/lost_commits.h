/* lost_commits - has the database lost commits?
 *
 * A restore or a fail-over loses the newest ones. So only the ends of the checkpoint files and of
 * the topics are read, which takes no longer for a long trail than for a short one.
 *
 * `txn` must be no snapshot: wardens may be writing, and each query has to see all that Kafka
 * had shown before it. A finding is no error.
 */
#pragma once
#include "warden/recovery/topic_evidence.h"

struct lost_commits {
    char symptom[400]; /* a clause that says what shows it; empty if nothing does */
};

/* By this process's memory, by a recovery that was cut short, and by those files that exist. */
MUST_CHECK bool lost_commits_find_locally(struct txn *txn, const struct installation *installation,
                                          struct str_list files, struct lost_commits *loss,
                                          struct error *err);
/* By the checkpoints, results and jobs on Kafka. */
MUST_CHECK bool lost_commits_find_on_kafka(struct txn *txn, const struct installation *installation,
                                           struct lost_commits *loss, struct error *err);
