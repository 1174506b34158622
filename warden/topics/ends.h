/* ends - where each partition of a topic ends now, by the word of its leader. */
#pragma once
#include "common/kafka.h"

/* A consumer that is assigned *out reads whatever is written from now on. */
MUST_CHECK bool ends_find(rd_kafka_t *kafka, const char *topic,
                          rd_kafka_topic_partition_list_t **out, struct error *err);
