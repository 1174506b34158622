#include "common/kafka_client.h"
#include "common/kafka_token.h"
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
            return node_fail(property->key, err, "%s%s", why,
                             str_starts(property->key->text, STR("sasl.oauthbearer."))
                                 ? "; the setting kafka_token gets a token with any build"
                                 : "");
    }
    return true;
}

static bool has_value(const rd_kafka_conf_t *conf, const char *name, const char *values)
{
    char text[64] = "";
    size_t size = sizeof text;
    return !rd_kafka_conf_get(conf, name, text, &size) && str_is_among(str_from(text), values);
}

static bool set_token(const struct config *config, rd_kafka_conf_t *conf, struct error *err)
{
    const bool wants_token = has_value(conf, "sasl.mechanisms", "OAUTHBEARER") &&
                             has_value(conf, "security.protocol", "sasl_ssl sasl_plaintext");
    if (!kafka_token_is_set(config))
        return !wants_token || has_value(conf, "sasl.oauthbearer.method", "oidc") ||
               has_value(conf, "enable.sasl.oauthbearer.unsecure.jwt", "true") ||
               fail(err, ERR_INVALID,
                    "for OAUTHBEARER, set kafka_token.url or kafka_token.command");
    if (!wants_token)
        return fail(err, ERR_INVALID,
                    "kafka_token needs security.protocol SASL_SSL and sasl.mechanism OAUTHBEARER; "
                    "leave both out of kafka_properties");
    rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, kafka_token_refresh);
    rd_kafka_conf_enable_sasl_queue(conf, 1);
    return kafka_token_start(config, err);
}

static bool configure(const struct config *config, rd_kafka_conf_t *conf,
                      const struct kafka_property *properties, struct error *err)
{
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
    static const struct kafka_property for_token[] = {
        {"security.protocol", "SASL_SSL", false}, {"sasl.mechanisms", "OAUTHBEARER", false}, {0}};
    const struct node *theirs = config_map(config, "kafka_properties");
    return set_ours(conf, shared, theirs, err) && set_ours(conf, properties, theirs, err) &&
           (!kafka_token_is_set(config) || set_ours(conf, for_token, theirs, err)) &&
           set_theirs(conf, theirs, err) && set_token(config, conf, err);
}

bool kafka_check_settings(const struct config *config, struct error *err)
{
    CLEANUP(rd_kafka_conf_destroyp) rd_kafka_conf_t *conf = rd_kafka_conf_new();
    return configure(config, conf, &(struct kafka_property){0}, err);
}

bool kafka_client_new(const struct config *config, rd_kafka_type_t type, rd_kafka_conf_t *conf,
                      const struct kafka_property *properties, rd_kafka_t **out, struct error *err)
{
    CLEANUP(rd_kafka_conf_destroyp) rd_kafka_conf_t *owned = conf;
    if (!configure(config, owned, properties, err))
        return false;
    rd_kafka_conf_set_log_cb(owned, on_log);
    rd_kafka_conf_set_error_cb(owned, on_error);

    char why[512];
    *out = rd_kafka_new(type, owned, why, sizeof why);
    if (!*out)
        return fail(err, ERR_INVALID, "Kafka: %s", why);
    owned = NULL;                   /* the handle has it now */
    if (kafka_token_is_set(config)) /* many clients are never polled */
        rd_kafka_error_destroy(rd_kafka_sasl_background_callbacks_enable(*out));
    return true;
}
