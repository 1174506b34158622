#include "warden/topics/admin.h"
#include "common/clock.h"
#include "common/kafka_watermarks.h"

#include <stdio.h>
#include <sys/param.h>

enum { LEADER_MS = 10000, USABLE_MS = 60000, PARTITION_MS = 50, AGAIN_MS = 50, ASK_MS = 15000 };
enum { USUAL_PARTITIONS = 10 }; /* a guess at the broker's default, for the size of requests */
#define CALL_ARENA_BYTES (64 * MIB)

struct admin_call admin_call_new(rd_kafka_t *kafka)
{
    const struct admin_call call = {
        .arena = arena_with_limit(CALL_ARENA_BYTES),
        .queue = rd_kafka_queue_new(kafka),
        .options = rd_kafka_AdminOptions_new(kafka, RD_KAFKA_ADMIN_OP_ANY),
    };
    rd_kafka_AdminOptions_set_request_timeout(call.options, ASK_MS, NULL, 0);
    return call;
}

void admin_call_release(struct admin_call *call)
{
    rd_kafka_event_destroy(call->answer);
    rd_kafka_AdminOptions_destroy(call->options);
    rd_kafka_queue_destroy(call->queue);
    arena_release(&call->arena);
}

bool admin_call_wait(struct admin_call *call, struct error *err)
{
    call->answer = rd_kafka_queue_poll(call->queue, -1); /* a time-out is an answer too */
    const rd_kafka_resp_err_t code = rd_kafka_event_error(call->answer);
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT)
        return fail(err, ERR_RETRY,
                    "no Kafka broker answered; check the settings kafka and kafka_properties");
    return !code || fail(err, ERR_RETRY, "Kafka: %s", rd_kafka_event_error_string(call->answer));
}

const char *admin_setting(const rd_kafka_ConfigResource_t *resource, const char *name)
{
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    for (size_t i = 0; i < count; i++)
        if (str_is(str_from(rd_kafka_ConfigEntry_name(entries[i])), name))
            return rd_kafka_ConfigEntry_value(entries[i]) ?: "";
    return NULL;
}

static void release_topic(void *topic)
{
    rd_kafka_NewTopic_destroy(topic);
}

static void release_acl(void *acl)
{
    rd_kafka_AclBinding_destroy(acl);
}

static bool count_created(const struct admin_call *call, size_t *created, struct error *err)
{
    size_t count = 0;
    const rd_kafka_topic_result_t **results = rd_kafka_CreateTopics_result_topics(
        rd_kafka_event_CreateTopics_result(call->answer), &count);
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[i]);
        const char *detail = rd_kafka_topic_result_error_string(results[i]);
        if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
            return fail(err, ERR_INVALID, "cannot create the topic %s: %s",
                        rd_kafka_topic_result_name(results[i]),
                        detail ? detail : rd_kafka_err2str(code));
        *created += !code;
    }
    return true;
}

static size_t count_topics(const rd_kafka_topic_partition_list_t *partitions)
{
    size_t count = 0;
    for (int i = 0; i < partitions->cnt; i++)
        count += partitions->elems[i].partition == 0;
    return count;
}

/* A broker makes them in order, so the others are asked about only once the last is there. */
static bool are_usable(rd_kafka_t *kafka, const char *last, struct str_list sorted,
                       struct error *err)
{
    KAFKA_OWNED_LIST ends = NULL;
    KAFKA_OWNED_LIST all = rd_kafka_topic_partition_list_new(1);
    if (!kafka_find_ends(kafka, last, LEADER_MS, &ends, err))
        return false;
    const rd_kafka_resp_err_t code =
        kafka_list_partitions(kafka, sorted, LEADER_MS, all)
            ?: kafka_find_offsets(kafka, RD_KAFKA_OFFSET_END, LEADER_MS, all);
    return (!code && count_topics(all) == sorted.count) ||
           fail(err, ERR_RETRY, "the topics are not ready: %s",
                rd_kafka_err2str(code ?: RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART));
}

static bool wait_until_usable(rd_kafka_t *kafka, const struct layout *layout, int partitions,
                              struct error *err)
{
    const size_t count = layout->topic_count;
    CLEANUP(arena_release) struct arena arena = arena_with_limit(CALL_ARENA_BYTES);
    struct str *names = ARENA_NEW(&arena, struct str, count, err);
    if (!names)
        return false;
    for (size_t i = 0; i < count; i++)
        names[i] = str_from(layout->topics[i].name.text);
    const struct str_list sorted = str_sort(names, count);
    const int64_t began = clock_monotonic_ms();
    while (!are_usable(kafka, layout->topics[count - 1].name.text, sorted, err)) {
        const int64_t waited = clock_monotonic_ms() - began;
        if (waited > USABLE_MS + (int64_t)count * partitions * PARTITION_MS)
            return false;
        clock_sleep(AGAIN_MS + waited / 20);
    }
    return true;
}

static bool keep_for_ever(rd_kafka_NewTopic_t *topic)
{
    return !rd_kafka_NewTopic_set_config(topic, "retention.ms", "-1") &&
           !rd_kafka_NewTopic_set_config(topic, "retention.bytes", "-1") &&
           !rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "delete");
}

static bool create_some(rd_kafka_t *kafka, const struct layout *layout, struct topic_shape shape,
                        size_t *created, struct error *err)
{
    CLEANUP(admin_call_release) struct admin_call call = admin_call_new(kafka);
    rd_kafka_NewTopic_t **topics =
        ARENA_NEW(&call.arena, rd_kafka_NewTopic_t *, layout->topic_count, err);
    if (!topics)
        return false;
    for (size_t i = 0; i < layout->topic_count; i++) {
        const struct layout_topic *topic = &layout->topics[i];
        char why[256] = "";
        topics[i] = rd_kafka_NewTopic_new(topic->name.text, shape.partitions ?: topic->partitions,
                                          shape.replicas ?: -1, why, sizeof why);
        if (!topics[i])
            return fail(err, ERR_INVALID, "topic %s: %s", topic->name.text, why);
        if (!arena_own(&call.arena, release_topic, topics[i], err))
            return false;
        if (topic->kept_for_ever && !keep_for_ever(topics[i]))
            return fail(err, ERR_INTERNAL, "topic %s: cannot set its retention", topic->name.text);
    }
    rd_kafka_CreateTopics(kafka, topics, layout->topic_count, call.options, call.queue);
    return admin_call_wait(&call, err) && count_created(&call, created, err);
}

bool admin_create_topics(struct kafka_producer *producer, const struct layout *layout,
                         struct topic_shape shape, size_t *created, struct error *err)
{
    rd_kafka_t *kafka = kafka_producer_handle(producer);
    const int partitions = shape.partitions ?: USUAL_PARTITIONS;
    const size_t step = (size_t)MAX(ADMIN_CHANGES / partitions, 1);
    *created = 0;
    for (size_t done = 0; done < layout->topic_count; done += step) {
        const struct layout part = {.topics = layout->topics + done,
                                    .topic_count = MIN(step, layout->topic_count - done)};
        if (!create_some(kafka, &part, shape, created, err))
            return false;
    }
    return wait_until_usable(kafka, layout, partitions, err);
}

static bool check_applied(const struct admin_call *call, struct error *err)
{
    size_t count = 0;
    const rd_kafka_acl_result_t **results =
        rd_kafka_CreateAcls_result_acls(rd_kafka_event_CreateAcls_result(call->answer), &count);
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_error_t *error = rd_kafka_acl_result_error(results[i]);
        if (rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR_SECURITY_DISABLED)
            return fail(err, ERR_INVALID,
                        "this broker enforces no ACLs: set its authorizer.class.name, or give "
                        "agents keys instead of `auth: topic`");
        if (rd_kafka_error_code(error))
            return fail(err, ERR_INVALID, "cannot apply the ACLs: %s",
                        rd_kafka_err2str(rd_kafka_error_code(error)));
    }
    return true;
}

static bool apply_some(rd_kafka_t *kafka, const struct layout *layout, struct error *err)
{
    CLEANUP(admin_call_release) struct admin_call call = admin_call_new(kafka);
    rd_kafka_AclBinding_t **acls =
        ARENA_NEW(&call.arena, rd_kafka_AclBinding_t *, layout->acl_count, err);
    if (!acls)
        return false;
    for (size_t i = 0; i < layout->acl_count; i++) {
        const struct layout_acl *acl = &layout->acls[i];
        char why[256] = "";
        acls[i] = rd_kafka_AclBinding_new(acl->type, acl->resource.text, acl->pattern,
                                          acl->principal.ptr, "*", acl->operation,
                                          RD_KAFKA_ACL_PERMISSION_TYPE_ALLOW, why, sizeof why);
        if (!acls[i])
            return fail(err, ERR_INVALID, "ACL on %s: %s", acl->resource.text, why);
        if (!arena_own(&call.arena, release_acl, acls[i], err))
            return false;
    }
    rd_kafka_CreateAcls(kafka, acls, layout->acl_count, call.options, call.queue);
    return admin_call_wait(&call, err) && check_applied(&call, err);
}

bool admin_apply_acls(struct kafka_producer *producer, const struct layout *layout,
                      struct error *err)
{
    for (size_t done = 0; done < layout->acl_count; done += ADMIN_CHANGES) {
        const struct layout part = {.acls = layout->acls + done,
                                    .acl_count = MIN(ADMIN_CHANGES, layout->acl_count - done)};
        if (!apply_some(kafka_producer_handle(producer), &part, err))
            return false;
    }
    return true;
}

/* Not by DescribeAcls, whose refusal librdkafka 2.0 reports as an empty list. */
bool admin_lacks_authorizer(rd_kafka_t *kafka, int broker)
{
    char id[16];
    snprintf(id, sizeof id, "%d", broker);
    CLEANUP(admin_call_release) struct admin_call call = admin_call_new(kafka);
    rd_kafka_ConfigResource_t *asked = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_BROKER, id);
    rd_kafka_DescribeConfigs(kafka, &asked, 1, call.options, call.queue);
    rd_kafka_ConfigResource_destroy(asked);
    struct error ignored = {0};
    if (!admin_call_wait(&call, &ignored))
        return false;

    size_t count = 0;
    const rd_kafka_ConfigResource_t **told = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(call.answer), &count);
    const char *authorizer = count ? admin_setting(told[0], "authorizer.class.name") : NULL;
    return authorizer && !*authorizer;
}
