/* kafka_token - log in to Kafka with OAUTHBEARER: the settings under `kafka_token`.
 *
 * Trust:   no error or log holds a token or the client's secret.
 * Threads: any. All of a process's clients share one token. The first kafka_token_start() that
 *          succeeds sets its source for the life of the process.
 */
#pragma once
#include "common/config.h"

#include <librdkafka/rdkafka.h>

bool kafka_token_is_set(const struct config *config);

/* Reads the settings and gets the first token. ERR_INVALID for settings that cannot work or that
 * the source refuses. A provider that is away is no failure: clients go on asking it. */
MUST_CHECK bool kafka_token_start(const struct config *config, struct error *err);

/* These two come after that. The first says why there is no token, or else how long it lasts. */
MUST_CHECK bool kafka_token_check(int64_t *left_ms, struct error *err);
/* librdkafka's callback, which it calls again before the token ends, or 10 s after a failure. */
void kafka_token_refresh(rd_kafka_t *handle, const char *unused, void *opaque);
