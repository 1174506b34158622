#include "common/kafka_skip.h"
#include "common/kafka_watermarks.h"

#include <sys/param.h>

enum { ASK_MS = 5000 };

static rd_kafka_topic_partition_list_t *place_at(const rd_kafka_message_t *error, int64_t offset)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, rd_kafka_topic_name(error->rkt), error->partition)
        ->offset = offset;
    return list;
}

static rd_kafka_resp_err_t probe(rd_kafka_t *prober, const rd_kafka_message_t *error,
                                 int64_t offset, bool *is_inside)
{
    KAFKA_OWNED_LIST place = place_at(error, offset);
    const rd_kafka_resp_err_t code = rd_kafka_assign(prober, place);
    if (code)
        return code;
    CLEANUP(rd_kafka_message_destroyp)
    rd_kafka_message_t *first = rd_kafka_consumer_poll(prober, ASK_MS);
    if (!first)
        return RD_KAFKA_RESP_ERR__TIMED_OUT;
    *is_inside = first->offset == error->offset;
    return first->err == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ? RD_KAFKA_RESP_ERR_NO_ERROR
                                                            : first->err;
}

bool kafka_skip_batch(rd_kafka_t *consumer, rd_kafka_t *prober, const rd_kafka_message_t *error,
                      struct error *err)
{
    KAFKA_OWNED_LIST place = place_at(error, 0);
    rd_kafka_resp_err_t code = kafka_find_offsets(consumer, RD_KAFKA_OFFSET_END, ASK_MS, place);
    int64_t inside = error->offset, beyond = place->elems->offset;
    /* Most batches are short, so the steps start small. */
    for (int64_t step = 1; !code && beyond - inside > 1; step = MIN(2 * step, INT32_MAX)) {
        const int64_t offset = inside + MIN(step, (beyond - inside) / 2);
        bool is_inside = false;
        code = probe(prober, error, offset, &is_inside);
        *(is_inside ? &inside : &beyond) = offset;
    }
    if (!code) {
        place->elems->offset = beyond;
        rd_kafka_error_t *failure = rd_kafka_seek_partitions(consumer, place, ASK_MS);
        code = rd_kafka_error_code(failure) ?: place->elems->err;
        rd_kafka_error_destroy(failure);
    }
    return !code || fail(err, ERR_RETRY, "cannot pass over it: %s", rd_kafka_err2str(code));
}
