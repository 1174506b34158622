#include "common/kafka_ends.h"

enum { ASK_MS = 3000 };

#define OWN_LIST CLEANUP(rd_kafka_topic_partition_list_destroyp) rd_kafka_topic_partition_list_t *

DEFINE_CLEANUP(const struct rd_kafka_metadata *, rd_kafka_metadata_destroy)

static bool answered(rd_kafka_resp_err_t code, const rd_kafka_topic_partition_list_t *list,
                     struct error *err)
{
    for (int i = 0; !code && i < list->cnt; i++)
        code = list->elems[i].err;
    return !code ||
           fail(err, ERR_RETRY, "cannot learn Kafka's offsets: %s", rd_kafka_err2str(code));
}

rd_kafka_resp_err_t kafka_add_partitions(rd_kafka_t *onlooker, const char *topic, int wait_ms,
                                         rd_kafka_topic_partition_list_t *list)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(onlooker, topic, NULL);
    if (!handle)
        return rd_kafka_last_error();
    CLEANUP(rd_kafka_metadata_destroyp) const struct rd_kafka_metadata *metadata = NULL;
    const rd_kafka_resp_err_t code = rd_kafka_metadata(onlooker, 0, handle, &metadata, wait_ms);
    rd_kafka_topic_destroy(handle);
    if (code || metadata->topic_cnt == 0)
        return code ? code : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
    for (int i = 0; i < metadata->topics->partition_cnt; i++)
        rd_kafka_topic_partition_list_add(list, topic, metadata->topics->partitions[i].id);
    return metadata->topics->err;
}

/* `which` is RD_KAFKA_OFFSET_BEGINNING or _END, which the broker takes in place of a time. */
static bool find_offsets(rd_kafka_t *onlooker, rd_kafka_topic_partition_list_t *list, int64_t which,
                         struct error *err)
{
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = which;
    if (!answered(rd_kafka_offsets_for_times(onlooker, list, ASK_MS), list, err))
        return false;
    for (int i = 0; i < list->cnt; i++)
        if (list->elems[i].offset < 0)
            return answered(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE, list, err);
    return true;
}

bool kafka_find_ends(rd_kafka_t *onlooker, const char *topic, rd_kafka_topic_partition_list_t **out,
                     struct error *err)
{
    OWN_LIST ends = rd_kafka_topic_partition_list_new(1);
    if (!answered(kafka_add_partitions(onlooker, topic, ASK_MS, ends), ends, err))
        return false;
    OWN_LIST starts = rd_kafka_topic_partition_list_copy(ends);
    if (!find_offsets(onlooker, ends, RD_KAFKA_OFFSET_END, err) ||
        !find_offsets(onlooker, starts, RD_KAFKA_OFFSET_BEGINNING, err))
        return false;
    for (int i = ends->cnt - 1; i >= 0; i--)
        if (starts->elems[i].offset >= ends->elems[i].offset)
            rd_kafka_topic_partition_list_del_by_idx(ends, i);
    *out = TAKE(ends);
    return true;
}

bool kafka_group_reached(rd_kafka_t *onlooker, const rd_kafka_topic_partition_list_t *ends,
                         bool *reached, struct error *err)
{
    OWN_LIST places = rd_kafka_topic_partition_list_copy(ends);
    for (int i = 0; i < places->cnt; i++)
        places->elems[i].offset = RD_KAFKA_OFFSET_INVALID;
    if (places->cnt && !answered(rd_kafka_committed(onlooker, places, ASK_MS), places, err))
        return false;
    *reached = true;
    for (int i = 0; i < ends->cnt; i++) {
        const rd_kafka_topic_partition_t *end = &ends->elems[i];
        *reached &=
            rd_kafka_topic_partition_list_find(places, end->topic, end->partition)->offset >=
            end->offset;
    }
    return true;
}
