#include "warden/topics/topic_settings.h"
#include "common/clock.h"
#include "common/kafka_watermarks.h"
#include "common/log.h"
#include "warden/topics/admin.h"

#include <inttypes.h>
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
                           const char *setting, struct error *err)
{
    const rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(resource);
    const bool is_refused = code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    return !code ||
           fail(err, code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? ERR_RETRY : ERR_INVALID,
                "cannot %s %s of %s: %s", verb, setting, rd_kafka_ConfigResource_name(resource),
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
    return check_resource(topic->settings, "read", SETTING, err) &&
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

struct wanted_settings {
    struct {
        const char *name;
        char value[24];
    } items[3];
    size_t count;
};

static void want(struct wanted_settings *wanted, const struct topic *topic, const char *name,
                 int64_t value)
{
    int64_t present = 0;
    if (str_to_int(str_from(admin_setting(topic->settings, name)), &present) && present == value)
        return;
    wanted->items[wanted->count].name = name;
    snprintf(wanted->items[wanted->count++].value, sizeof wanted->items->value, "%" PRId64, value);
}

/* Those that it lacks. Kafka deletes whole segments, so one has to end well within the retention.
 */
static struct wanted_settings settings_for(const struct topic *topic, int64_t retention_ms)
{
    struct wanted_settings wanted = {0};
    if (topic->minimum < MIN_ISR_WANTED && topic->replicas >= MIN_ISR_WANTED)
        want(&wanted, topic, SETTING, MIN_ISR_WANTED);
    if (retention_ms) {
        want(&wanted, topic, "retention.ms", retention_ms);
        want(&wanted, topic, "segment.ms", MIN(MAX(retention_ms / 10, MINUTE_MS), 7 * DAY_MS));
    }
    return wanted;
}

/* AlterConfigs resets whatever it is not told, and librdkafka 2.0 has no other. */
static bool copy_and_change(const struct topic *topic, const struct wanted_settings *wanted,
                            rd_kafka_ConfigResource_t *to, struct error *err)
{
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries =
        rd_kafka_ConfigResource_configs(topic->settings, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = rd_kafka_ConfigEntry_name(entries[i]);
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        bool stays =
            rd_kafka_ConfigEntry_source(entries[i]) == RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG;
        for (size_t j = 0; j < wanted->count; j++)
            stays = stays && strcmp(name, wanted->items[j].name) != 0;
        if (stays && (!value || rd_kafka_ConfigResource_set_config(to, name, value)))
            return fail(err, ERR_INVALID, "set %s of %s yourself: its %s would be lost",
                        wanted->items->name, topic->name, name);
    }
    for (size_t i = 0; i < wanted->count; i++)
        REQUIRE(
            !rd_kafka_ConfigResource_set_config(to, wanted->items[i].name, wanted->items[i].value));
    return true;
}

/* Succeeds only if it finds nothing to change; ERR_RETRY once it has changed some. */
static bool change_once(rd_kafka_t *kafka, const struct layout *layout, struct error *err)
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
    const char *changed = SETTING;
    for (const struct topic *topic = topics; topic < topics + layout->topic_count; topic++) {
        const struct wanted_settings wanted = settings_for(
            topic, layout->topics[topic - topics].kept_for_ever ? 0 : layout->retention_ms);
        if (!wanted.count)
            continue;
        changed = wanted.items->name;
        rd_kafka_ConfigResource_t **change = &changes[count++];
        if (!new_resource(&call, topic->name, change, err) ||
            !copy_and_change(topic, &wanted, *change, err))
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
        if (!check_resource(results[i], "set", changed, err))
            return false;
    log_info("set %s of %zu topics", changed, count);
    return fail(err, ERR_RETRY, "the brokers do not show the new %s", changed);
}

static bool change_some(rd_kafka_t *kafka, const struct layout *layout, struct error *err)
{
    for (const int64_t end = clock_monotonic_ms() + ASK_MS; !change_once(kafka, layout, err);) {
        if (err->kind != ERR_RETRY || clock_monotonic_ms() > end)
            return false;
        clock_sleep(AGAIN_MS);
    }
    return true;
}

bool topic_settings_apply(rd_kafka_t *kafka, const struct layout *layout, struct error *err)
{
    for (size_t done = 0; done < layout->topic_count; done += ADMIN_CHANGES) {
        const struct layout part = {.topics = layout->topics + done,
                                    .topic_count = MIN(ADMIN_CHANGES, layout->topic_count - done),
                                    .retention_ms = layout->retention_ms};
        if (!change_some(kafka, &part, err))
            return false;
    }
    return true;
}
