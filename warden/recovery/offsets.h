/* offsets - the places of the wardens' consumer groups, for a recovery. */
#pragma once
#include "common/kafka.h"

/* How far wardens have taken these topics. The caller frees *out. */
MUST_CHECK bool offsets_of_intake(const struct config *config, struct str_list topics,
                                  rd_kafka_topic_partition_list_t **out, struct error *err);
bool offsets_have_passed(const rd_kafka_topic_partition_list_t *offsets,
                         const rd_kafka_message_t *message);

/* Moves past the outcomes that wait, whose claims are lost. The broker refuses that while a warden
 * runs, so this waits for one that has just ended, and else fails. */
MUST_CHECK bool offsets_skip_outcomes(const struct config *config, struct error *err);
