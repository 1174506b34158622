/* layout - the topics that a rule file needs, and who may read and write each. No I/O. */
#pragma once
#include "common/kafka.h"
#include "warden/policy/policy.h"

/* Kafka principals, for those that the setting `kafka_principals` does not list. "{agent}" and
 * "{pool}" stand for the name of each. NULL is the default, which a list rules out. */
struct principals {
    const char *warden, *agent, *executor;
};

#define DEFAULT_AGENT_PRINCIPAL "User:agent-{agent}"
#define DEFAULT_EXECUTOR_PRINCIPAL "User:executor-{pool}"
#define LAYOUT_ARENA_BYTES (256 * MIB)

struct layout_topic {
    struct kafka_name name;
    const char *purpose;
    int partitions; /* unless the operator chooses; -1 is the broker's default */
    bool kept_for_ever;
};

struct layout_acl {
    struct str principal;
    rd_kafka_AclOperation_t operation;
    rd_kafka_ResourceType_t type;
    rd_kafka_ResourcePatternType_t pattern;
    struct kafka_name resource;
};

struct layout {
    struct layout_topic *topics;
    struct layout_acl *acls;
    size_t topic_count, acl_count;
    int64_t retention_ms; /* of those that are not kept for ever; 0 leaves it to the broker */
};

/* ERR_INVALID if the principals would let an agent pass for somebody else. */
MUST_CHECK bool layout_plan(struct arena *arena, const struct config *config,
                            const struct rules *rules, struct principals principals,
                            struct layout *out, struct error *err);
