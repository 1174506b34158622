#include "warden/recovery/offsets.h"
#include "common/clock.h"
#include "common/kafka_scan.h"
#include "common/kafka_watermarks.h"
#include "common/program.h"

enum { WAIT_MS = 30000, PAUSE_MS = 250 };

#define OWN_LIST CLEANUP(rd_kafka_topic_partition_list_destroyp) rd_kafka_topic_partition_list_t *

bool offsets_of_intake(const struct config *config, struct str_list topics,
                       rd_kafka_topic_partition_list_t **out, struct error *err)
{
    CLEANUP(kafka_consumer_freep) rd_kafka_t *lag_client = NULL;
    OWN_LIST offsets = NULL;
    if (!kafka_consumer_new(config, kafka_name(config, "intake", STR("")).text, &lag_client, err) ||
        !kafka_scan_partitions(lag_client, topics, WAIT_MS, &offsets, err))
        return false;
    rd_kafka_resp_err_t code = offsets->cnt ? rd_kafka_committed(lag_client, offsets, WAIT_MS)
                                            : RD_KAFKA_RESP_ERR_NO_ERROR;
    for (int i = 0; !code && i < offsets->cnt; i++)
        code = offsets->elems[i].err;
    if (code)
        return fail(err, ERR_RETRY, "cannot learn Kafka's offsets: %s", rd_kafka_err2str(code));
    *out = TAKE(offsets);
    return true;
}

bool offsets_have_passed(const rd_kafka_topic_partition_list_t *offsets,
                         const rd_kafka_message_t *message)
{
    const rd_kafka_topic_partition_t *next = rd_kafka_topic_partition_list_find(
        offsets, rd_kafka_topic_name(message->rkt), message->partition);
    return next && message->offset < next->offset;
}

bool offsets_skip_outcomes(const struct config *config, struct error *err)
{
    const struct kafka_name name = kafka_name(config, "outcomes", STR("")); /* topic and group */
    CLEANUP(kafka_consumer_freep) rd_kafka_t *lag_client = NULL;
    OWN_LIST ends = NULL;
    if (!kafka_consumer_new(config, name.text, &lag_client, err) ||
        !kafka_find_ends(lag_client, name.text, WAIT_MS, &ends, err))
        return false;
    const int64_t deadline = clock_monotonic_ms() + WAIT_MS;
    rd_kafka_resp_err_t code = rd_kafka_commit(lag_client, ends, false);
    while (code && clock_monotonic_ms() < deadline && program_pause(PAUSE_MS))
        code = rd_kafka_commit(lag_client, ends, false);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID)
        return fail(err, ERR_RETRY, "a warden is still in the group %s; stop all wardens first",
                    name.text);
    return !code || fail(err, ERR_RETRY, "cannot move the offsets of the group %s: %s", name.text,
                         rd_kafka_err2str(code));
}
