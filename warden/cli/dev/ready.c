#include "warden/cli/dev/ready.h"

#include "common/clock.h"
#include "common/http_client.h"
#include "common/kafka_watermarks.h"
#include "warden/cli/dev/logins.h"
#include "warden/cli/dev/settings.h"
#include "warden/store/postgres_info.h"

#include <stdlib.h>
#include <string.h>

#define LOOK_MS 1000

DEFINE_CLEANUP(rd_kafka_t *, rd_kafka_destroy)
DEFINE_CLEANUP(const struct rd_kafka_group_list *, rd_kafka_group_list_destroy)

static rd_kafka_t *quiet_client(void)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct login login;
    struct error ignored = {0};
    if (!login_find(&arena, LOGIN_OPERATOR, &login, &ignored))
        return NULL;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < ARRAY_LEN(login.properties); i++)
        rd_kafka_conf_set(conf, login.properties[i].name, login.properties[i].value, NULL, 0);
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set(conf, "bootstrap.servers", getenv("WARDEN_KAFKA"), NULL, 0);
    rd_kafka_conf_set(conf, "reconnect.backoff.max.ms", "100", NULL, 0);
    char why[256];
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, why, sizeof why);
    if (!client)
        rd_kafka_conf_destroy(conf);
    return client;
}

bool ready_kafka(void)
{
    CLEANUP(rd_kafka_destroyp) rd_kafka_t *client = quiet_client();
    CLEANUP(rd_kafka_metadata_destroyp) const struct rd_kafka_metadata *cluster = NULL;
    return client && !rd_kafka_metadata(client, 1, NULL, &cluster, LOOK_MS) &&
           cluster->broker_cnt > 0;
}

bool ready_postgres(void)
{
    return postgres_info_ping(getenv("WARDEN_POSTGRES"));
}

/* After a crash, a group still lists the members of the last run for a while. */
static bool group_reads(const struct rd_kafka_group_info *group, const char *topic)
{
    for (int i = 0; i < group->member_cnt && str_is(str_from(group->state), "Stable"); i++) {
        const struct rd_kafka_group_member_info *member = &group->members[i];
        if (str_is(str_from(member->client_id), settings_client_id()) &&
            member->member_assignment &&
            memmem(member->member_assignment, (size_t)member->member_assignment_size, topic,
                   strlen(topic)))
            return true;
    }
    return false;
}

/* `topic` is the start of a name. */
static bool is_being_read(const char *topic)
{
    CLEANUP(rd_kafka_destroyp) rd_kafka_t *client = quiet_client();
    CLEANUP(rd_kafka_group_list_destroyp) const struct rd_kafka_group_list *list = NULL;
    if (!client || rd_kafka_list_groups(client, NULL, &list, LOOK_MS))
        return false;
    for (int i = 0; i < list->group_cnt; i++)
        if (group_reads(&list->groups[i], topic))
            return true;
    return false;
}

/* It has been given the jobs, so it can build sandboxes. */
bool ready_executor(void)
{
    return is_being_read("warden.jobs.");
}

bool ready_warden(void)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    const struct http_call call = {
        .base_url = getenv("WARDEN_URL"), .path = "/healthz", .timeout_ms = LOOK_MS};
    struct http_reply reply = {0};
    struct error ignored = {0};
    return http_send(&arena, &call, &reply, &ignored) && reply.status == 200 &&
           is_being_read("warden.requests");
}
