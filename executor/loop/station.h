/* station - what the threads of a serving executor share. It never changes once they run. */
#pragma once
#include "common/kafka.h"
#include "common/sign.h"
#include "executor/runner.h"

struct station {
    struct config *config;
    const char *url;
    struct sign_key key;
    struct str_list warden_keys;
    struct runner *runner;
    struct kafka_producer *producer;
    struct kafka_name outcomes;
};
