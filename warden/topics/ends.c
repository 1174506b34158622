#include "warden/topics/ends.h"
#include "common/kafka_ends.h"

enum { ASK_MS = 10000 };

static rd_kafka_resp_err_t ask_leaders(rd_kafka_t *kafka, const char *name,
                                       rd_kafka_topic_partition_list_t *ends)
{
    rd_kafka_resp_err_t code = kafka_add_partitions(kafka, name, ASK_MS, ends);
    for (int i = 0; !code && i < ends->cnt; i++) {
        rd_kafka_topic_partition_t *end = &ends->elems[i];
        int64_t start = 0;
        code = rd_kafka_query_watermark_offsets(kafka, name, end->partition, &start, &end->offset,
                                                ASK_MS);
    }
    return code;
}

bool ends_find(rd_kafka_t *kafka, const char *topic, rd_kafka_topic_partition_list_t **out,
               struct error *err)
{
    *out = NULL;
    CLEANUP(rd_kafka_topic_partition_list_destroyp)
    rd_kafka_topic_partition_list_t *ends = rd_kafka_topic_partition_list_new(1);
    const rd_kafka_resp_err_t code = ask_leaders(kafka, topic, ends);
    if (code)
        return fail(err, ERR_RETRY, "the topic %s is not ready: %s", topic, rd_kafka_err2str(code));
    *out = TAKE(ends);
    return true;
}
