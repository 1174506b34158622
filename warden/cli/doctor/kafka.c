#include "common/clock.h"
#include "common/digest.h"
#include "common/kafka_token.h"
#include "common/kafka_watermarks.h"
#include "warden/cli/doctor/doctor.h"
#include "warden/topics/admin.h"
#include "warden/topics/topic_settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { STEP_MS = 500, PATIENCE_MS = 15000, SAFE_REPLICAS = 3 };
enum { SCRAM_FIXED_IN = 0x020601ff }; /* as rd_kafka_version() has it */

DEFINE_CLEANUP(rd_kafka_queue_t *, rd_kafka_queue_destroy)

struct probe {
    const struct config *config;
    struct findings *findings;
    rd_kafka_t *kafka; /* a consumer, since a producer's questions can create topics */
    const rd_kafka_metadata_t *cluster;
};

struct property {
    char text[256];
};

/* As librdkafka has understood it, under whichever name and spelling it was given. */
static struct property property_of(const struct probe *probe, const char *name)
{
    struct property value = {""};
    size_t size = sizeof value.text;
    rd_kafka_conf_get(rd_kafka_conf(probe->kafka), name, value.text, &size);
    return value;
}

static bool uses(const struct probe *probe, const char *layer)
{
    return strstr(property_of(probe, "security.protocol").text, layer);
}

/* The cause of a failure comes as an event, while the call only times out. */
static rd_kafka_resp_err_t reach(struct probe *probe, struct error *why)
{
    CLEANUP(rd_kafka_queue_destroyp)
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(probe->kafka);
    rd_kafka_resp_err_t cause = RD_KAFKA_RESP_ERR__TIMED_OUT;
    error_set(why, ERR_RETRY, "no broker answered");
    const int64_t end = clock_monotonic_ms() + PATIENCE_MS;
    for (bool all_down = false; !all_down && clock_monotonic_ms() < end;) {
        if (!rd_kafka_metadata(probe->kafka, 1, NULL, &probe->cluster, STEP_MS))
            return RD_KAFKA_RESP_ERR_NO_ERROR;
        for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(queue, 0));) {
            const rd_kafka_resp_err_t code = rd_kafka_event_error(event);
            if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
                all_down = true;
            } else if (code && cause != RD_KAFKA_RESP_ERR__AUTHENTICATION) {
                cause = code;
                error_set(why, ERR_RETRY, "%s", rd_kafka_event_error_string(event));
            }
            rd_kafka_event_destroy(event);
        }
    }
    return cause;
}

static void judge_scram(const struct probe *probe, bool was_refused)
{
    if (!uses(probe, "sasl") || rd_kafka_version() >= SCRAM_FIXED_IN ||
        !str_starts(str_from(property_of(probe, "sasl.mechanisms").text), STR("SCRAM")))
        return;
    findings_add(probe->findings, "  scram", was_refused ? FINDING_FAILED : FINDING_WEAK,
                 "this is librdkafka %s. Before 2.6.1 it repeats the SCRAM nonce, which Kafka 4 "
                 "refuses as invalid credentials even if the password is right. Use client "
                 "certificates, PLAIN over TLS, or a newer librdkafka",
                 rd_kafka_version_str());
}

static void judge_tls(const struct probe *probe)
{
    const char *fault = NULL;
    if (!uses(probe, "ssl"))
        fault = "not encrypted. Set security.protocol to SSL or SASL_SSL";
    else if (!str_is(str_from(property_of(probe, "enable.ssl.certificate.verification").text),
                     "true"))
        fault = "any certificate is accepted. Remove enable.ssl.certificate.verification";
    else if (!str_is(str_from(property_of(probe, "ssl.endpoint.identification.algorithm").text),
                     "https"))
        fault = "the brokers' names are not verified. Set ssl.endpoint.identification.algorithm "
                "to https";
    findings_add(probe->findings, "  tls", fault ? FINDING_WEAK : FINDING_HOLDS, "%s",
                 fault ?: "the brokers' certificates and names are verified");
}

static bool add_name(struct arena *arena, struct layout *layout, struct kafka_name name,
                     struct error *err)
{
    if (!ARENA_PUSH(arena, layout->topics, layout->topic_count, err))
        return false;
    layout->topics[layout->topic_count - 1] = (struct layout_topic){.name = name};
    return true;
}

/* We cannot know what `warden topics` was told to call those that the lists leave out. */
static bool plan_for_rules(const struct probe *probe, struct arena *arena, struct layout *out,
                           struct error *err)
{
    const struct config *config = probe->config;
    const struct principals usual = {NULL, DEFAULT_AGENT_PRINCIPAL, DEFAULT_EXECUTOR_PRINCIPAL};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    struct error why = {0};
    if (!rules_load(config_text(config, "rules"), &rules, err))
        return false;
    if (layout_plan(arena, config, rules, (struct principals){0}, out, &why))
        return true;
    if (!layout_plan(arena, config, rules, usual, out, err))
        return false;
    findings_add(probe->findings, "  logins", FINDING_WEAK, "%s", why.text);
    return true;
}

/* A warden's topics, or else an executor's, or none. */
static bool name_topics(const struct probe *probe, struct arena *arena, struct layout *out,
                        struct error *err)
{
    const struct config *config = probe->config;
    if (config_text(config, "rules"))
        return plan_for_rules(probe, arena, out, err);
    if (!config_text(config, "executor.key"))
        return true;
    const struct str_list pools = config_list(config, "executor.pools");
    for (size_t i = 0; i < pools.count; i++)
        if (!add_name(arena, out, kafka_name(config, "jobs", pools.items[i]), err))
            return false;
    return add_name(arena, out, kafka_name(config, "outcomes", STR("")), err);
}

/* The fewest replicas in sync that any of its partitions has; -1 if the topic is not listed. */
static int count_copies(const rd_kafka_metadata_t *cluster, const char *name)
{
    for (int i = 0; i < cluster->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *topic = &cluster->topics[i];
        if (topic->err || strcmp(topic->topic, name) != 0)
            continue;
        int fewest = INT32_MAX;
        for (int j = 0; j < topic->partition_cnt; j++)
            fewest =
                MIN(fewest, topic->partitions[j].leader < 0 ? 0 : topic->partitions[j].isr_cnt);
        return fewest;
    }
    return -1;
}

static void judge_replicas(const struct probe *probe, const struct layout *layout, int fewest,
                           const char *worst)
{
    struct min_isr_survey survey = {0};
    struct error err = {0};
    const bool is_known = min_isr_survey(probe->kafka, layout, &survey, &err);
    char minimum[sizeof err.text + 512] = "";
    if (!is_known)
        snprintf(minimum, sizeof minimum, "%s", err.text);
    else if (survey.lowest < MIN_ISR_WANTED)
        snprintf(minimum, sizeof minimum,
                 "min.insync.replicas of %s is %" PRId64 ", so a write may be on one broker alone. "
                 "With more replicas than one, `warden topics --create` raises it",
                 survey.lowest_topic, survey.lowest);
    else
        snprintf(minimum, sizeof minimum, "min.insync.replicas is %" PRId64 " or more",
                 survey.lowest);

    if (is_known && survey.short_topic)
        findings_add(probe->findings, "  replicas", FINDING_FAILED,
                     "a partition of %s has fewer in sync than its min.insync.replicas, and takes "
                     "no writes",
                     survey.short_topic);
    else if (fewest < SAFE_REPLICAS)
        findings_add(probe->findings, "  replicas", fewest ? FINDING_WEAK : FINDING_FAILED,
                     "a partition of %s has %d in sync. To outlive the loss of a broker, keep "
                     "%d; %s",
                     worst, fewest, SAFE_REPLICAS, minimum);
    else
        findings_add(probe->findings, "  replicas",
                     is_known && survey.lowest >= MIN_ISR_WANTED ? FINDING_HOLDS : FINDING_WEAK,
                     "every partition has %d or more in sync; %s", fewest, minimum);
}

static void judge_topics(const struct probe *probe)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(LAYOUT_ARENA_BYTES);
    struct layout layout = {0};
    struct error err = {0};
    if (!name_topics(probe, &arena, &layout, &err)) {
        findings_add(probe->findings, "  topics", FINDING_FAILED, "%s", err.text);
        return;
    }
    const char *worst = NULL;
    int fewest = INT32_MAX;
    size_t missing = 0;
    for (size_t i = 0; i < layout.topic_count; i++) {
        const int copies = count_copies(probe->cluster, layout.topics[i].name.text);
        missing += copies < 0;
        if (copies < fewest) {
            fewest = copies;
            worst = layout.topics[i].name.text;
        }
    }
    if (missing) {
        findings_add(probe->findings, "  topics", FINDING_FAILED,
                     "%zu of %zu do not exist or are hidden from this login, such as %s. Run "
                     "`warden topics --create --apply-acls`",
                     missing, layout.topic_count, worst);
    } else if (worst) {
        findings_add(probe->findings, "  topics", FINDING_HOLDS, "all %zu exist",
                     layout.topic_count);
        judge_replicas(probe, &layout, fewest, worst);
    }
}

/* A broker that denies by default will not even say that a topic without ACLs does not exist. */
static bool hides_strange_topic(const struct probe *probe)
{
    const struct digest chance = digest_random();
    const struct kafka_name name = kafka_name(probe->config, "doctor", str_from(chance.hex));
    CLEANUP(rd_kafka_topic_partition_list_destroyp)
    rd_kafka_topic_partition_list_t *found = rd_kafka_topic_partition_list_new(1);
    return kafka_add_partitions(probe->kafka, name.text, PATIENCE_MS, found) ==
           RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

static bool has_login(const struct probe *probe)
{
    return uses(probe, "sasl") ||
           (uses(probe, "ssl") && (*property_of(probe, "ssl.certificate.location").text ||
                                   *property_of(probe, "ssl.certificate.pem").text ||
                                   *property_of(probe, "ssl.keystore.location").text));
}

static void judge_acls(const struct probe *probe)
{
    const enum finding if_open =
        config_flag(probe->config, "topic_acls_enforced") ? FINDING_FAILED : FINDING_WEAK;
    if (probe->cluster->broker_cnt &&
        admin_lacks_authorizer(probe->kafka, probe->cluster->brokers[0].id))
        findings_add(probe->findings, "  acls", if_open,
                     "the broker enforces none, so whoever reaches it can read all results and ask "
                     "as any `auth: topic` agent. Set its authorizer.class.name");
    else if (!has_login(probe))
        findings_add(probe->findings, "  acls", if_open,
                     "this client has no login, so anybody has its rights. Give it a certificate "
                     "or SASL credentials");
    else if (hides_strange_topic(probe))
        findings_add(probe->findings, "  acls", FINDING_HOLDS,
                     "the broker refuses this login what no ACL grants");
    else
        findings_add(probe->findings, "  acls", FINDING_WEAK,
                     "this login may look at a topic that warden's ACLs do not name. It is a super "
                     "user, or the broker has a wildcard ACL or allow.everyone.if.no.acl.found");
}

static bool judge_token(const struct config *config, struct findings *findings)
{
    struct error why = {0};
    int64_t left_ms = 0;
    const bool has = kafka_token_start(config, &why) && kafka_token_check(&left_ms, &why);
    if (has)
        findings_add(findings, "token", FINDING_HOLDS, "there is one for Kafka, which lasts %s",
                     clock_format_span((left_ms / SECOND_MS + 1) * SECOND_MS).text);
    else
        findings_add(findings, "token", FINDING_FAILED, "%s", why.text);
    return has;
}

void doctor_examine_kafka(const struct config *config, struct findings *findings)
{
    if (kafka_token_is_set(config) && !judge_token(config, findings))
        return;
    struct error why = {0};
    CLEANUP(kafka_consumer_freep) rd_kafka_t *kafka = NULL;
    if (!kafka_consumer_new(config, NULL, &kafka, &why)) {
        findings_add(findings, "kafka", FINDING_FAILED, "%s", why.text);
        return;
    }
    struct probe probe = {config, findings, kafka, NULL};
    const rd_kafka_resp_err_t code = reach(&probe, &why);
    if (code) {
        findings_add(findings, "kafka", FINDING_FAILED, "%s", why.text);
        judge_scram(&probe, code == RD_KAFKA_RESP_ERR__AUTHENTICATION);
        return;
    }
    findings_add(findings, "kafka", FINDING_HOLDS, "it answers, and has %d broker%s",
                 probe.cluster->broker_cnt, probe.cluster->broker_cnt == 1 ? "" : "s");
    judge_scram(&probe, false);
    judge_tls(&probe);
    judge_topics(&probe);
    judge_acls(&probe);
    rd_kafka_metadata_destroy(probe.cluster);
}
