/* kafka_lag - ask the brokers about a consumer group, without joining it.
 *
 * It has a connection of its own, made at first use, so it also answers while the group's members
 * are stuck or have left. Each step waits two seconds at most.
 *
 * Threads: any; they take turns.
 */
#pragma once
#include "common/kafka.h"

struct kafka_lag;

/* The config must outlive it. */
MUST_CHECK bool kafka_lag_new(const struct config *config, struct kafka_name group,
                              struct kafka_lag **out, struct error *err);
void kafka_lag_free(struct kafka_lag *probe); /* NULL is fine */

/* Whether a broker answers and shows the topic, which must be the same at every call. An answer is
 * reused for a second. */
bool kafka_lag_reaches(struct kafka_lag *probe, const char *topic);
/* How many messages of these sorted topics lie beyond the group's offsets. One that does not exist
 * has none. False if the brokers do not say. */
MUST_CHECK bool kafka_lag(struct kafka_lag *probe, struct str_list topics, int64_t *lag);
