#include "common/kafka_client.h"
#include "common/log.h"
#include "common/program.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>

DEFINE_CLEANUP(rd_kafka_conf_t *, rd_kafka_conf_destroy)

struct kafka_name kafka_name(const struct config *config, const char *base, struct str name)
{
    struct kafka_name out;
    snprintf(out.text, sizeof out.text, "%s.%s%s%.*s", config_text(config, "topic_prefix"), base,
             name.len ? "." : "", STR_ARG(name));
    return out;
}

bool kafka_names_add(struct kafka_names *names, const char *base, struct str name,
                     struct error *err)
{
    struct str *added = ARENA_PUSH(names->arena, names->items, names->count, err);
    return added && arena_copy(names->arena, str_from(kafka_name(names->config, base, name).text),
                               added, err);
}

static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text)
{
    (void)handle;
    /* One set of properties serves producers and consumers, and each warns of the other's. */
    if (strcmp(facility, "CONFWARN") == 0)
        return;
    if (level <= LOG_WARNING)
        log_warning("Kafka: %s", text);
    else if (level == LOG_DEBUG)
        log_info("Kafka: %s", text);
}

/* Without it, librdkafka logs each broker error twice. */
static void on_error(rd_kafka_t *handle, int code, const char *text, void *unused)
{
    (void)handle;
    (void)unused;
    if (code == RD_KAFKA_RESP_ERR__FATAL) {
        log_error("Kafka: %s", text);
        program_fail();
    }
}

static bool set_ours(rd_kafka_conf_t *conf, const struct kafka_property *properties,
                     const struct node *theirs, struct error *err)
{
    for (const struct kafka_property *property = properties; property->name; property++) {
        const struct node *clash = property->fixed ? node_get(theirs, property->name) : NULL;
        if (clash && !str_is(clash->text, property->value))
            return node_fail(clash->key, err, "%s cannot be changed without losing messages",
                             property->name);
        char why[256];
        if (rd_kafka_conf_set(conf, property->name, property->value, why, sizeof why))
            return fail(err, ERR_INVALID, "Kafka: %s", why);
    }
    return true;
}

static bool set_theirs(rd_kafka_conf_t *conf, const struct node *theirs, struct error *err)
{
    NODE_EACH (property, theirs) {
        char why[256];
        if (!node_expect(property, NODE_SCALAR, err))
            return false;
        if (rd_kafka_conf_set(conf, property->key->text.ptr, property->text.ptr, why, sizeof why))
            return node_fail(property->key, err, "%s", why);
    }
    return true;
}

bool kafka_client_new(const struct config *config, rd_kafka_type_t type, rd_kafka_conf_t *conf,
                      const struct kafka_property *properties, rd_kafka_t **out, struct error *err)
{
    CLEANUP(rd_kafka_conf_destroyp) rd_kafka_conf_t *owned = conf;
    const char *brokers = NULL;
    if (!config_require(config, "kafka", &brokers, err))
        return false;

    const struct kafka_property shared[] = {
        {"bootstrap.servers", brokers, false},
        {"client.id", program_invocation_short_name, false},
        {"socket.nagle.disable", "true", false},
        {"socket.keepalive.enable", "true", false},
        {"reconnect.backoff.max.ms", "2000", false},
        {"topic.metadata.refresh.interval.ms", "5000", false}, /* to notice new topics */
        {0},
    };
    const struct node *theirs = config_map(config, "kafka_properties");
    if (!set_ours(owned, shared, theirs, err) || !set_ours(owned, properties, theirs, err) ||
        !set_theirs(owned, theirs, err))
        return false;
    rd_kafka_conf_set_log_cb(owned, on_log);
    rd_kafka_conf_set_error_cb(owned, on_error);

    char why[512];
    *out = rd_kafka_new(type, owned, why, sizeof why);
    if (!*out)
        return fail(err, ERR_INVALID, "Kafka: %s", why);
    owned = NULL; /* the handle has it now */
    return true;
}
