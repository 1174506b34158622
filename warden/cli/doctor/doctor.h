/* doctor - what `warden doctor` checks by itself. Each prints what it finds, and changes nothing.
 */
#pragma once
#include "warden/policy/policy.h"
#include "warden/store/store.h"

/* Whichever of Kafka and Postgres the settings name, and a conclusion. False if something failed.
 */
bool doctor_examine_servers(const struct config *config);
/* *sound: every tool has executors in its pool, and each of them has the level that it needs. */
MUST_CHECK bool doctor_examine_pools(struct txn *txn, const struct rules *rules, bool *sound,
                                     struct error *err);
