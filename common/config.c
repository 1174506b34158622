#include "common/config.h"
#include "common/io.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum type { TEXT, PATH, FLAG, NUMBER, DURATION, SIZE, LIST, PATH_LIST, MAP };

/* docs/settings.md says what each one does. */
static const struct setting {
    const char *name;
    enum type type;
    const char *fallback; /* in the form of a variable's value */
} settings[] = {
    {"kafka", TEXT, NULL},
    {"kafka_properties", MAP, NULL},
    {"kafka_token.url", TEXT, NULL},
    {"kafka_token.client_id", TEXT, NULL},
    {"kafka_token.client_secret", TEXT, NULL},
    {"kafka_token.scope", TEXT, NULL},
    {"kafka_token.audience", TEXT, NULL},
    {"kafka_token.ca", PATH, NULL},
    {"kafka_token.command", LIST, NULL},
    {"kafka_token.extensions", MAP, NULL},
    {"kafka_principals.warden", TEXT, NULL},
    {"kafka_principals.pools", MAP, NULL},
    {"kafka_principals.agents", MAP, NULL},
    {"topic_prefix", TEXT, "warden"},
    {"log_format", TEXT, "text"},
    {"log_level", TEXT, "info"},
    {"drain_time", DURATION, NULL},
    {"topic_acls_enforced", FLAG, "false"},
    {"audit_topic", FLAG, "true"},
    {"postgres", TEXT, NULL},
    {"postgres_owner", TEXT, NULL},
    {"rules", PATH, NULL},
    {"reload_on_change", FLAG, "true"},
    {"signing_key", PATH, NULL},
    {"checkpoint_file", PATH, NULL},
    {"checkpoint_interval", DURATION, "2s"},
    {"audit_keys", LIST, NULL},
    {"listen", TEXT, "127.0.0.1:8480"},
    {"monitor_listen", TEXT, NULL},
    {"http_timeout", DURATION, "15s"},
    {"connections_per_address", NUMBER, "1024"},
    {"trusted_proxies", LIST, NULL},
    {"sso_header", TEXT, NULL},
    {"passwords", FLAG, "true"},
    {"tls.certificate", PATH, NULL},
    {"tls.key", PATH, NULL},
    {"tls.ca", PATH, NULL},
    {"url", TEXT, NULL},
    {"proxy.url", TEXT, NULL},
    {"proxy.except", LIST, NULL},
    {"proxy.resolves_names", FLAG, "false"},
    {"token", TEXT, NULL},
    {"agent_token", TEXT, NULL},
    {"start_token", TEXT, NULL},
    {"mcp_wait", DURATION, "45s"},
    {"postgres_timeout", DURATION, "60s"},
    {"agent_quota", SIZE, "512MiB"},
    {"keep_output", DURATION, "24h"},
    {"database_folder", PATH, "/var/lib/postgresql"},
    {"database_reserve", SIZE, "1GiB"},
    {"backup.folder", PATH, NULL},
    {"backup.keep", DURATION, "7d"},
    {"lease", DURATION, "30s"},
    {"job_deadline", DURATION, "10m"},
    {"preview_deadline", DURATION, "15s"},
    {"retention", DURATION, NULL},
    {"rejection_memory", DURATION, "5m"},

    {"oidc.issuer", TEXT, NULL},
    {"oidc.client_id", TEXT, NULL},
    {"oidc.client_secret", TEXT, NULL},
    {"oidc.ca", PATH, NULL},
    {"oidc.scopes", LIST, NULL},
    {"oidc.name_claim", TEXT, NULL},
    {"oidc.groups_claim", TEXT, NULL},
    {"oidc.roles_claim", TEXT, NULL},
    {"oidc.groups", MAP, NULL},
    {"oidc.admins", LIST, NULL},
    {"oidc.auditors", LIST, NULL},
    {"oidc.approvers", LIST, NULL},
    {"oidc.trust_claims_for", DURATION, "7d"},

    {"slack.webhook_url", TEXT, NULL},
    {"slack.bot_token", TEXT, NULL},
    {"slack.signing_secret", TEXT, NULL},
    {"slack.app_token", TEXT, NULL},
    {"slack.channel", TEXT, NULL},
    {"slack.channels", MAP, NULL},
    {"slack.alert_channel", TEXT, NULL},
    {"slack.messages_per_minute", NUMBER, "10"},
    {"slack.post_interval", DURATION, "1s"},
    {"slack.api_url", TEXT, "https://slack.com/api"},
    {"alerts.webhook_url", TEXT, NULL},
    {"alerts.webhook_secret", TEXT, NULL},
    {"webhook.url", TEXT, NULL},
    {"webhook.groups", MAP, NULL},
    {"webhook.secret", TEXT, NULL},
    {"webhook.format", TEXT, NULL},
    {"webhook.ca", PATH, NULL},
    {"webhook.messages_per_minute", NUMBER, "10"},
    {"email.server", TEXT, NULL},
    {"email.user", TEXT, NULL},
    {"email.password", TEXT, NULL},
    {"email.ca", PATH, NULL},
    {"email.from", TEXT, NULL},
    {"email.to", LIST, NULL},
    {"email.groups", MAP, NULL},
    {"email.messages_per_minute", NUMBER, "10"},

    {"executor.pools", LIST, "default"},
    {"executor.key", PATH, NULL},
    {"executor.warden_keys", LIST, NULL},
    {"executor.monitor_listen", TEXT, NULL},
    {"executor.jobs", NUMBER, "5"},
    {"executor.isolation", LIST, "container"},
    {"executor.oci_runtime", LIST, "runsc"},
    {"executor.oci_devices", LIST, NULL},
    {"executor.oci_unconfined", FLAG, "false"},
    {"executor.microvm_image", PATH, NULL},
    {"executor.mount_quota", SIZE, "10GiB"},
    {"executor.disk_reserve", SIZE, "1GiB"},
    {"executor.microvm_memory", SIZE, "256MiB"},
    {"executor.microvm_emulation", FLAG, "false"},
    {"executor.wasm_runtime", PATH, NULL},
    {"executor.mounts", PATH_LIST, NULL},
    {"executor.workspaces", PATH, NULL},
    {"executor.workspaces_per_agent", NUMBER, "256"},
    {"executor.mcp_instances", NUMBER, "16"},
    {"executor.trust_rules", FLAG, "false"},
    {"executor.accept_missing", LIST, NULL},
    {"executor.secrets", MAP, NULL},
    {"executor.mask", LIST, NULL},
};

union value {
    struct str text;
    bool flag;
    int64_t number;
    struct str_list list;
    const struct node *map;
};

struct config {
    struct arena arena;
    union value values[ARRAY_LEN(settings)];
    const char *files[ARRAY_LEN(settings)];
};

struct variable {
    char name[96];
};

static struct variable variable_of(const char *setting)
{
    struct variable variable;
    snprintf(variable.name, sizeof variable.name, "WARDEN_%s", setting);
    for (char *c = variable.name; *c; c++)
        *c = (char)(*c == '.' ? '_' : toupper((unsigned char)*c));
    return variable;
}

static bool read_paths(struct arena *arena, const struct node *node, struct str_list *out,
                       struct error *err)
{
    if (!node_texts(arena, node, out, err))
        return false;
    struct str *paths = ARENA_NEW(arena, struct str, out->count, err);
    for (size_t i = 0; paths && i < out->count; i++)
        if (!io_beside(arena, node->file, out->items[i], &paths[i], err))
            return false;
    out->items = paths;
    return paths;
}

static bool check_text(size_t index, const struct node *node, struct error *err)
{
    return strcmp(settings[index].name, "topic_prefix") != 0 ||
           str_is_name(node->text, "._-", 100) ||
           node_fail(node, err, "topic_prefix must be 1 to 100 of A-Z a-z 0-9 . _ -");
}

static bool read_value(struct config *config, size_t index, const struct node *node,
                       struct error *err)
{
    union value *value = &config->values[index];
    switch (settings[index].type) {
    case TEXT:
        return node_text(node, &value->text, err) && check_text(index, node, err);
    case PATH:
        return node_text(node, &value->text, err) &&
               io_beside(&config->arena, node->file, value->text, &value->text, err);
    case FLAG:
        return node_bool(node, &value->flag, err);
    case NUMBER:
        return node_int(node, 1, INT32_MAX, &value->number, err);
    case DURATION:
        return node_duration(node, &value->number, err);
    case SIZE:
        return node_size(node, &value->number, err);
    case LIST:
        return node_texts(&config->arena, node, &value->list, err);
    case PATH_LIST:
        return read_paths(&config->arena, node, &value->list, err);
    case MAP:
        value->map = node;
        return node_expect(node, NODE_MAP, err);
    }
    return fail(err, ERR_INTERNAL, "a setting has no type");
}

/* Lists and maps are in YAML's flow form. Everything else is taken as it stands. */
static bool read_variable(struct config *config, size_t index, const char *text, struct error *err)
{
    const struct variable variable = variable_of(settings[index].name);
    const enum type type = settings[index].type;
    struct node scalar = {.file = variable.name, .line = 1, .column = 1};
    const struct node *node = &scalar;
    if (type == MAP || ((type == LIST || type == PATH_LIST) && text[0] == '[')) {
        if (!node_parse(&config->arena, variable.name, str_from(text), &node, err))
            return false;
    } else if (!arena_copy(&config->arena, str_from(text), &scalar.text, err)) {
        return false;
    }
    return read_value(config, index, node, err);
}

/* `prefix` is empty for the file's top level, and "executor." for that section. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the dots in a setting's name
static bool read_section(struct config *config, const struct node *map, struct str prefix,
                         struct error *err)
{
    if (!node_expect(map, NODE_MAP, err))
        return false;
    NODE_EACH (node, map) {
        struct str known[ARRAY_LEN(settings)];
        struct str_list others = {known, 0};
        bool found = false;
        for (size_t i = 0; i < ARRAY_LEN(settings) && !found; i++) {
            const struct str name = str_from(settings[i].name);
            if (!str_starts(name, prefix))
                continue;
            struct str key = {0};
            struct str rest = {0};
            const bool is_section = str_cut(str_skip(name, prefix.len), '.', &key, &rest);
            found = str_equal(key, node->key->text);
            if (found && !(is_section ? read_section(config, node,
                                                     str_slice(name, 0, name.len - rest.len), err)
                                      : read_value(config, i, node, err)))
                return false;
            if (found && !is_section)
                config->files[i] = node->file;
            if (!str_list_has(others, key))
                known[others.count++] = key;
        }
        if (!found)
            return node_fail_unknown(node->key, "setting", others, err);
    }
    return true;
}

bool config_load(const char *path, struct config **out, struct error *err)
{
    CLEANUP(config_freep) struct config *config = calloc(1, sizeof *config);
    if (!config)
        return fail(err, ERR_RETRY, "out of memory");
    config->arena = arena_with_limit(32 * MIB);

    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (settings[i].fallback && !read_variable(config, i, settings[i].fallback, err))
            return false;

    path = path ? path : getenv("WARDEN_CONFIG");
    const struct node *file = NULL;
    if (path && *path &&
        !(node_load(&config->arena, path, &file, err) && read_section(config, file, STR(""), err)))
        return false;

    for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
        const char *text = getenv(variable_of(settings[i].name).name);
        if (text && *text && !read_variable(config, i, text, err))
            return false;
    }
    *out = TAKE(config);
    return true;
}

void config_free(struct config *config)
{
    if (config)
        arena_release(&config->arena);
    free(config);
}

static const union value *look_up(const struct config *config, const char *name, enum type first,
                                  enum type last)
{
    size_t i = 0;
    while (i < ARRAY_LEN(settings) && strcmp(settings[i].name, name) != 0)
        i++;
    REQUIRE(i < ARRAY_LEN(settings) && settings[i].type >= first && settings[i].type <= last);
    return &config->values[i];
}

const char *config_text(const struct config *config, const char *name)
{
    const struct str text = look_up(config, name, TEXT, PATH)->text;
    return text.len ? text.ptr : NULL;
}

const char *config_file_of(const struct config *config, const char *name)
{
    return config->files[look_up(config, name, TEXT, MAP) - config->values];
}

bool config_require(const struct config *config, const char *name, const char **out,
                    struct error *err)
{
    *out = config_text(config, name);
    return *out || fail(err, ERR_INVALID,
                        "the setting \"%s\" is missing; put it in the file that --config names, or "
                        "set %s%s",
                        name, variable_of(name).name,
                        access(".warden/env", R_OK) == 0
                            ? ". For `warden dev` in this folder, run `. .warden/env`"
                            : "");
}

bool config_flag(const struct config *config, const char *name)
{
    return look_up(config, name, FLAG, FLAG)->flag;
}

int64_t config_number(const struct config *config, const char *name)
{
    return look_up(config, name, NUMBER, SIZE)->number;
}

struct str_list config_list(const struct config *config, const char *name)
{
    return look_up(config, name, LIST, PATH_LIST)->list;
}

const struct node *config_map(const struct config *config, const char *name)
{
    return look_up(config, name, MAP, MAP)->map;
}
