#include "warden/topics/min_isr.h"
#include "common/clock.h"
#include "common/kafka_watermarks.h"
#include "common/log.h"
#include "warden/topics/admin.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define SETTING "min.insync.replicas"
enum { ASK_MS = 15000, AGAIN_MS = 50 };

struct topic {
    const char *name;
    int replicas, in_sync; /* the fewest of any partition; 0 until it is listed */
    int64_t minimum;
    const rd_kafka_ConfigResource_t *settings;
};

static void release_resource(void *resource)
{
    rd_kafka_ConfigResource_destroy(resource);
}

static bool new_resource(struct admin_call *call, const char *topic,
                         rd_kafka_ConfigResource_t **out, struct error *err)
{
    *out = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    return arena_own(&call->arena, release_resource, *out, err);
}

static bool check_resource(const rd_kafka_ConfigResource_t *resource, const char *verb,
                           struct error *err)
{
    const rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(resource);
    const bool is_refused = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    return !code ||
           fail(err, code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? ERR_RETRY : ERR_INVALID,
                "cannot %s " SETTING " of %s: %s", verb, rd_kafka_ConfigResource_name(resource),
                is_refused ? "this login lacks the ACL for the topic's configs"
                           : rd_kafka_ConfigResource_error_string(resource));
}

static void count_replicas(const rd_kafka_metadata_t *cluster, struct topic *topic)
{
    for (int i = 0; i < cluster->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *listed = &cluster->topics[i];
        for (int j = 0; j < listed->partition_cnt && strcmp(listed->topic, topic->name) == 0; j++) {
            const rd_kafka_metadata_partition_t *it = &listed->partitions[j];
            topic->replicas = j ? MIN(topic->replicas, it->replica_cnt) : it->replica_cnt;
            topic->in_sync = j ? MIN(topic->in_sync, it->isr_cnt) : it->isr_cnt;
        }
    }
}

static bool read_minimum(struct topic *topic, struct error *err)
{
    return check_resource(topic->settings, "read", err) &&
           (str_to_int(str_from(admin_setting(topic->settings, SETTING)), &topic->minimum) ||
            fail(err, ERR_INVALID, "the broker does not tell " SETTING " of %s", topic->name));
}

/* One for each of the layout's. They live as long as the call. */
static bool describe(rd_kafka_t *kafka, const struct layout *layout, struct admin_call *call,
                     struct topic **out, struct error *err)
{
    const size_t count = layout->topic_count;
    struct topic *topics = *out = ARENA_NEW(&call->arena, struct topic, count, err);
    rd_kafka_ConfigResource_t **asked =
        ARENA_NEW(&call->arena, rd_kafka_ConfigResource_t *, count, err);
    if (!topics || !asked)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!new_resource(call, layout->topics[i].name.text, &asked[i], err))
            return false;
    rd_kafka_DescribeConfigs(kafka, asked, count, call->options, call->queue);
    if (!admin_call_wait(call, err))
        return false;

    size_t told_count = 0;
    const rd_kafka_ConfigResource_t **told = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(call->answer), &told_count);
    CLEANUP(rd_kafka_metadata_destroyp) const rd_kafka_metadata_t *cluster = NULL;
    if (told_count != count || rd_kafka_metadata(kafka, 1, NULL, &cluster, ASK_MS))
        return fail(err, ERR_RETRY, "cannot read " SETTING ": the brokers list no topics");
    for (size_t i = 0; i < count; i++) { /* librdkafka keeps the order */
        topics[i] = (struct topic){layout->topics[i].name.text, .settings = told[i]};
        count_replicas(cluster, &topics[i]);
        if (!read_minimum(&topics[i], err))
            return false;
        if (!topics[i].replicas)
            return fail(err, ERR_RETRY, "the brokers do not list %s", topics[i].name);
    }
    return true;
}

bool min_isr_survey(rd_kafka_t *kafka, const struct layout *layout, struct min_isr_survey *out,
                    struct error *err)
{
    CLEANUP(admin_call_release) struct admin_call call = admin_call_new(kafka);
    struct topic *topics = NULL;
    if (!describe(kafka, layout, &call, &topics, err))
        return false;
    *out = (struct min_isr_survey){.lowest = INT64_MAX};
    for (const struct topic *topic = topics; topic < topics + layout->topic_count; topic++) {
        /* A broker asks for no more than there are replicas. */
        const int64_t minimum = MIN(topic->minimum, topic->replicas);
        if (minimum < out->lowest) {
            out->lowest = minimum;
            out->lowest_topic = topic->name;
        }
        if (topic->in_sync < minimum)
            out->short_topic = topic->name;
    }
    return true;
}

/* AlterConfigs resets whatever it is not told, and librdkafka 2.0 has no other. */
static bool copy_and_raise(const struct topic *topic, rd_kafka_ConfigResource_t *to,
                           struct error *err)
{
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries =
        rd_kafka_ConfigResource_configs(topic->settings, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (rd_kafka_ConfigEntry_source(entries[i]) ==
                RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG &&
            strcmp(name, SETTING) != 0 &&
            (!value || rd_kafka_ConfigResource_set_config(to, name, value)))
            return fail(err, ERR_INVALID, "set " SETTING " of %s yourself: its %s would be lost",
                        topic->name, name);
    }
    char wanted[16];
    snprintf(wanted, sizeof wanted, "%d", MIN_ISR_WANTED);
    REQUIRE(!rd_kafka_ConfigResource_set_config(to, SETTING, wanted));
    return true;
}

/* Succeeds only if it finds nothing to raise; ERR_RETRY once it has raised some. */
static bool raise_once(rd_kafka_t *kafka, const struct layout *layout, struct error *err)
{
    CLEANUP(admin_call_release) struct admin_call reading = admin_call_new(kafka);
    CLEANUP(admin_call_release) struct admin_call call = admin_call_new(kafka);
    struct topic *topics = NULL;
    if (!describe(kafka, layout, &reading, &topics, err))
        return false;
    rd_kafka_ConfigResource_t **changes =
        ARENA_NEW(&call.arena, rd_kafka_ConfigResource_t *, layout->topic_count, err);
    if (!changes)
        return false;
    size_t count = 0;
    for (const struct topic *topic = topics; topic < topics + layout->topic_count; topic++) {
        if (topic->minimum >= MIN_ISR_WANTED || topic->replicas < MIN_ISR_WANTED)
            continue;
        rd_kafka_ConfigResource_t **change = &changes[count++];
        if (!new_resource(&call, topic->name, change, err) || !copy_and_raise(topic, *change, err))
            return false;
    }
    if (!count)
        return true;

    rd_kafka_AlterConfigs(kafka, changes, count, call.options, call.queue);
    if (!admin_call_wait(&call, err))
        return false;
    const rd_kafka_ConfigResource_t **results = rd_kafka_AlterConfigs_result_resources(
        rd_kafka_event_AlterConfigs_result(call.answer), &count);
    for (size_t i = 0; i < count; i++)
        if (!check_resource(results[i], "set", err))
            return false;
    log_info("set " SETTING " of %zu topics to %d", count, MIN_ISR_WANTED);
    return fail(err, ERR_RETRY, "the brokers do not show the new " SETTING);
}

static bool raise_some(rd_kafka_t *kafka, const struct layout *layout, struct error *err)
{
    for (const int64_t end = clock_monotonic_ms() + ASK_MS; !raise_once(kafka, layout, err);) {
        if (err->kind != ERR_RETRY || clock_monotonic_ms() > end)
            return false;
        clock_sleep(AGAIN_MS);
    }
    return true;
}

bool min_isr_raise(rd_kafka_t *kafka, const struct layout *layout, struct error *err)
{
    for (size_t done = 0; done < layout->topic_count; done += ADMIN_CHANGES) {
        const struct layout part = {.topics = layout->topics + done,
                                    .topic_count = MIN(ADMIN_CHANGES, layout->topic_count - done)};
        if (!raise_some(kafka, &part, err))
            return false;
    }
    return true;
}
