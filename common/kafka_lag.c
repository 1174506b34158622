#include "common/kafka_lag.h"
#include "common/clock.h"
#include "common/kafka_watermarks.h"

#include <pthread.h>
#include <stdlib.h>

enum { ASK_MS = 2000, FRESH_MS = 1000 };

struct kafka_lag {
    const struct config *config;
    struct kafka_name group;
    pthread_mutex_t lock;
    rd_kafka_t *handle;
    bool reached;
    int64_t stale_at;
};

bool kafka_lag_new(const struct config *config, struct kafka_name group, struct kafka_lag **out,
                   struct error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return fail(err, ERR_RETRY, "out of memory");
    **out = (struct kafka_lag){config, group, .lock = PTHREAD_MUTEX_INITIALIZER};
    return true;
}

void kafka_lag_free(struct kafka_lag *probe)
{
    if (probe && probe->handle) /* it has no group to leave, and closing would wait for one */
        rd_kafka_destroy_flags(probe->handle, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    free(probe);
}

static bool prepare(struct kafka_lag *probe)
{
    struct error ignored = {0}; /* the server's own clients have the same settings, and say it */
    if (!probe->handle &&
        !kafka_consumer_new(probe->config, probe->group.text, &probe->handle, &ignored))
        return false;
    for (rd_kafka_message_t *error; (error = rd_kafka_consumer_poll(probe->handle, 0));)
        rd_kafka_message_destroy(error);
    return true;
}

static bool shows(rd_kafka_t *handle, const char *name)
{
    KAFKA_OWNED_LIST found = rd_kafka_topic_partition_list_new(1);
    return !kafka_add_partitions(handle, name, ASK_MS, found);
}

bool kafka_lag_reaches(struct kafka_lag *probe, const char *topic)
{
    pthread_mutex_lock(&probe->lock);
    if (clock_monotonic_ms() >= probe->stale_at) {
        probe->reached = prepare(probe) && shows(probe->handle, topic);
        probe->stale_at = clock_monotonic_ms() + FRESH_MS;
    }
    const bool reached = probe->reached;
    pthread_mutex_unlock(&probe->lock);
    return reached;
}

static bool measure(rd_kafka_t *handle, struct str_list topics, int64_t *lag)
{
    KAFKA_OWNED_LIST ends = rd_kafka_topic_partition_list_new(1);
    struct error ignored = {0};
    return !kafka_list_partitions(handle, topics, ASK_MS, ends) &&
           !kafka_find_offsets(handle, RD_KAFKA_OFFSET_END, ASK_MS, ends) &&
           kafka_count_unread(handle, ends, ASK_MS, lag, &ignored);
}

bool kafka_lag(struct kafka_lag *probe, struct str_list topics, int64_t *lag)
{
    pthread_mutex_lock(&probe->lock);
    const bool known = prepare(probe) && measure(probe->handle, topics, lag);
    pthread_mutex_unlock(&probe->lock);
    return known;
}
