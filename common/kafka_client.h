/* kafka_client - making a librdkafka handle. For kafka_producer.c and kafka_consumer.c alone. */
#pragma once
#include "common/kafka.h"

struct kafka_property {
    const char *name, *value;
    bool fixed; /* the operator may not change it */
};

/* Takes `conf` over. The properties end with a zeroed one. */
MUST_CHECK bool kafka_client_new(const struct config *config, rd_kafka_type_t type,
                                 rd_kafka_conf_t *conf, const struct kafka_property *properties,
                                 rd_kafka_t **out, struct error *err);
