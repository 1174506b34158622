#include "common/kafka_watermarks.h"

#include <sys/param.h>

rd_kafka_resp_err_t kafka_add_partitions(rd_kafka_t *client, const char *topic, int wait_ms,
                                         rd_kafka_topic_partition_list_t *list)
{
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client, topic, NULL);
    if (!handle)
        return rd_kafka_last_error();
    CLEANUP(rd_kafka_metadata_destroyp) const rd_kafka_metadata_t *metadata = NULL;
    const rd_kafka_resp_err_t code = rd_kafka_metadata(client, 0, handle, &metadata, wait_ms);
    rd_kafka_topic_destroy(handle);
    if (code || metadata->topic_cnt == 0)
        return code ? code : RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
    for (int i = 0; i < metadata->topics->partition_cnt; i++)
        rd_kafka_topic_partition_list_add(list, topic, metadata->topics->partitions[i].id);
    return metadata->topics->err;
}

rd_kafka_resp_err_t kafka_list_partitions(rd_kafka_t *client, struct str_list sorted, int wait_ms,
                                          rd_kafka_topic_partition_list_t *list)
{
    CLEANUP(rd_kafka_metadata_destroyp) const rd_kafka_metadata_t *all = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(client, 1, NULL, &all, wait_ms);
    for (int i = 0; !code && i < all->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *topic = &all->topics[i];
        if (!str_sorted_has(sorted, str_from(topic->topic)))
            continue;
        code = topic->err;
        for (int j = 0; j < topic->partition_cnt; j++)
            rd_kafka_topic_partition_list_add(list, topic->topic, topic->partitions[j].id);
    }
    return code;
}

static rd_kafka_resp_err_t first_error(const rd_kafka_topic_partition_list_t *list)
{
    for (int i = 0; i < list->cnt; i++)
        if (list->elems[i].err)
            return list->elems[i].err;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

rd_kafka_resp_err_t kafka_find_offsets(rd_kafka_t *client, int64_t edge, int wait_ms,
                                       rd_kafka_topic_partition_list_t *list)
{
    if (list->cnt == 0)
        return RD_KAFKA_RESP_ERR_NO_ERROR;
    for (int i = 0; i < list->cnt; i++)
        list->elems[i].offset = edge; /* the protocol takes the two ends of a log as times */
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(client, list, wait_ms) ?: first_error(list);
    for (int i = 0; !code && i < list->cnt; i++)
        if (list->elems[i].offset < 0)
            code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    return code;
}

bool kafka_find_ends(rd_kafka_t *client, const char *topic, int wait_ms,
                     rd_kafka_topic_partition_list_t **out, struct error *err)
{
    KAFKA_OWNED_LIST ends = rd_kafka_topic_partition_list_new(1);
    const rd_kafka_resp_err_t code =
        kafka_add_partitions(client, topic, wait_ms, ends)
            ?: kafka_find_offsets(client, RD_KAFKA_OFFSET_END, wait_ms, ends);
    if (code)
        return fail(err, ERR_RETRY, "the topic %s is not ready: %s", topic, rd_kafka_err2str(code));
    *out = TAKE(ends);
    return true;
}

static int64_t offset_in(const rd_kafka_topic_partition_list_t *list,
                         const rd_kafka_topic_partition_t *partition)
{
    return rd_kafka_topic_partition_list_find(list, partition->topic, partition->partition)->offset;
}

bool kafka_count_unread(rd_kafka_t *consumer, const rd_kafka_topic_partition_list_t *ends,
                        int wait_ms, int64_t *count, struct error *err)
{
    KAFKA_OWNED_LIST starts = rd_kafka_topic_partition_list_copy(ends);
    rd_kafka_resp_err_t code =
        kafka_find_offsets(consumer, RD_KAFKA_OFFSET_BEGINNING, wait_ms, starts);

    /* The group's place in an empty partition does not matter. */
    KAFKA_OWNED_LIST places = rd_kafka_topic_partition_list_new(1);
    for (int i = 0; !code && i < ends->cnt; i++) {
        const rd_kafka_topic_partition_t *end = &ends->elems[i];
        if (offset_in(starts, end) < end->offset)
            rd_kafka_topic_partition_list_add(places, end->topic, end->partition);
    }
    if (places->cnt)
        code = rd_kafka_committed(consumer, places, wait_ms) ?: first_error(places);
    if (code)
        return fail(err, ERR_RETRY, "cannot learn Kafka's offsets: %s", rd_kafka_err2str(code));

    *count = 0;
    for (int i = 0; i < places->cnt; i++) {
        const rd_kafka_topic_partition_t *place = &places->elems[i];
        const int64_t next = MAX(place->offset, offset_in(starts, place));
        *count += MAX(offset_in(ends, place) - next, 0);
    }
    return true;
}

int kafka_count_members(rd_kafka_t *client, const char *group, int wait_ms)
{
    const struct rd_kafka_group_list *list = NULL;
    rd_kafka_list_groups(client, group, &list, wait_ms); /* some brokers may be away */
    if (!list)
        return 0;
    const int count = list->group_cnt ? list->groups->member_cnt : 0;
    rd_kafka_group_list_destroy(list);
    return count;
}
