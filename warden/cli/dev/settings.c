#include "warden/cli/dev/settings.h"

#include "common/config.h"
#include "common/digest.h"
#include "common/io.h"
#include "common/json.h"
#include "common/sign.h"
#include "warden/cli/dev/folder.h"
#include "warden/cli/dev/logins.h"
#include "warden/policy/command/shell.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool settings_set(const char *name, const char *value, struct error *err)
{
    return setenv(name, value, 1) == 0 || fail_errno(err, "cannot set %s", name);
}

const char *settings_client_id(void)
{
    static char id[16];
    if (!id[0])
        snprintf(id, sizeof id, "dev-%08x", randombytes_random());
    return id;
}

static bool set_address(const char *name, const char *scheme, const char *port, struct error *err)
{
    char address[64];
    snprintf(address, sizeof address, "%s127.0.0.1:%s", scheme, port);
    return settings_set(name, address, err);
}

/* For a server, the session is how long a consumer that was killed keeps its partitions from the
 * next one. */
bool settings_log_in(const char *name, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct login login;
    if (!login_find(&arena, name, &login, err))
        return false;
    CLEANUP(buf_release) struct buf map = buf_with_limit(MIB);
    json_open(&map, NULL, '{');
    for (size_t i = 0; i < ARRAY_LEN(login.properties); i++)
        json_put_text(&map, login.properties[i].name, login.properties[i].value);
    if (strcmp(name, LOGIN_OPERATOR) != 0) {
        json_put_text(&map, "client.id", settings_client_id());
        json_put_int(&map, "session.timeout.ms", 3000);
        json_put_int(&map, "heartbeat.interval.ms", 500);
    }
    json_close(&map, '}');
    struct str text = {0};
    return buf_finish(&map, &text, err) && settings_set("WARDEN_KAFKA_PROPERTIES", text.ptr, err);
}

bool settings_drop(struct arena *arena, bool (*is_foreign)(struct str name), struct error *err)
{
    for (char **at = environ; *at;) {
        struct str name = {0};
        struct str value = {0};
        if (!str_cut(str_from(*at), '=', &name, &value) || !is_foreign(name)) {
            at++;
            continue;
        }
        if (!arena_copy(arena, name, &name, err))
            return false;
        unsetenv(name.ptr);
        at = environ;
    }
    return true;
}

static bool is_foreign_to_dev(struct str name)
{
    return str_starts(name, STR("PG")) || str_is(name, "WARDEN_CONFIG") ||
           str_is(name, "WARDEN_TOKEN") || str_is(name, "WARDEN_TOPIC_PREFIX") ||
           str_is(name, SETTINGS_OWNER);
}

/* The warden's password follows from the owner's, and does not give that away. */
bool settings_find_roles(struct arena *arena, const char *address, struct str *server,
                         struct str *owner, struct error *err)
{
    struct str password = {0};
    return folder_read(arena, FOLDER_PASSWORD, &password, err) &&
           arena_printf(arena, owner, err, "postgresql://warden:%s@%s/postgres", password.ptr,
                        address) &&
           arena_printf(arena, server, err, "postgresql://serving_warden:%s@%s/postgres",
                        DIGEST_OF_LINES(STR("serving_warden"), password).hex, address);
}

bool settings_apply(struct arena *arena, const struct ports *ports, const char *rules,
                    struct str *owner, struct error *err)
{
    struct str address = {0}, postgres = {0};
    CLEANUP(sign_key_wipe) struct sign_key warden_key = {0};
    CLEANUP(config_freep) struct config *checked = NULL;
    return settings_drop(arena, is_foreign_to_dev, err) &&
           arena_printf(arena, &address, err, "127.0.0.1:%s", ports->at[PORT_POSTGRES].text) &&
           settings_find_roles(arena, address.ptr, &postgres, owner, err) &&
           sign_key_load(FOLDER_WARDEN_KEY, &warden_key, err) &&
           set_address("WARDEN_KAFKA", "", ports->at[PORT_KAFKA].text, err) &&
           set_address("WARDEN_LISTEN", "", ports->at[PORT_HTTP].text, err) &&
           set_address("WARDEN_URL", "http://", ports->at[PORT_HTTP].text, err) &&
           settings_log_in(LOGIN_OPERATOR, err) &&
           settings_set("WARDEN_TOPIC_ACLS_ENFORCED", "true", err) &&
           settings_set("WARDEN_POSTGRES", postgres.ptr, err) &&
           settings_set("WARDEN_DATABASE_FOLDER", ".", err) &&
           settings_set("WARDEN_RULES", rules, err) &&
           settings_set("WARDEN_RELOAD_ON_CHANGE", "false", err) && /* dev tells the warden when */
           settings_set("WARDEN_SIGNING_KEY", FOLDER_WARDEN_KEY, err) &&
           settings_set("WARDEN_CHECKPOINT_FILE", FOLDER_CHECKPOINTS, err) &&
           settings_set("WARDEN_AUDIT_KEYS", warden_key.public_text, err) &&
           settings_set("WARDEN_EXECUTOR_KEY", FOLDER_EXECUTOR_KEY, err) &&
           settings_set("WARDEN_EXECUTOR_WARDEN_KEYS", warden_key.public_text, err) &&
           settings_set("WARDEN_EXECUTOR_TRUST_RULES", "true", err) &&
           settings_set("WARDEN_EXECUTOR_WORKSPACES", FOLDER_WORKSPACES, err) &&
           settings_set("WARDEN_EXECUTOR_POOLS", "default", err) &&
           config_load(NULL, &checked, err);
}

void settings_add_export(struct buf *out, const char *name, struct str value)
{
    buf_printf(out, "export %s=", name);
    shell_add_quoted(out, value);
    buf_add_byte(out, '\n');
}

bool settings_export(struct arena *arena, struct str owner, struct error *err)
{
    static const char *const names[] = {"WARDEN_KAFKA",    "WARDEN_KAFKA_PROPERTIES",
                                        "WARDEN_POSTGRES", "WARDEN_URL",
                                        "WARDEN_RULES",    "WARDEN_AUDIT_KEYS"};
    struct str token = {0};
    struct str properties = {0};
    if (!folder_read(arena, FOLDER_ADMIN_TOKEN, &token, err) ||
        !settings_log_in(LOGIN_OPERATOR, err) ||
        !login_save(LOGIN_OPERATOR, FOLDER_KAFKA_CONFIG, err) ||
        !folder_absolute(arena, FOLDER_KAFKA_CONFIG, &properties, err))
        return false;
    CLEANUP(buf_wipe) struct buf lines = buf_with_limit(MIB);
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        settings_add_export(&lines, names[i], str_from(getenv(names[i])));
    settings_add_export(&lines, "KCAT_CONFIG", properties);
    settings_add_export(&lines, "WARDEN_KAFKA_CONFIG", properties);
    settings_add_export(&lines, "WARDEN_TOKEN", token);
    settings_add_export(&lines, SETTINGS_OWNER, owner);
    struct str text = {0};
    return buf_finish(&lines, &text, err) && io_write_file(FOLDER_ENV, text, 0600, IO_REPLACE, err);
}
