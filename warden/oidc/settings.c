#include "warden/oidc/settings.h"
#include "common/clock.h"
#include "common/curl_util.h"
#include "common/io.h"
#include "common/secret.h"
#include "warden/policy/policy.h"

static bool is_set_up(const struct config *config)
{
    static const char *const texts[] = {"oidc.issuer",     "oidc.client_id",  "oidc.client_secret",
                                        "oidc.ca",         "oidc.name_claim", "oidc.groups_claim",
                                        "oidc.roles_claim"};
    static const char *const lists[] = {"oidc.scopes", "oidc.admins", "oidc.auditors",
                                        "oidc.approvers"};
    bool any = config_map(config, "oidc.groups");
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        any = any || config_text(config, texts[i]);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        any = any || config_list(config, lists[i]).count;
    return any;
}

static bool read_url(const struct config *config, const char *name, struct str *out,
                     struct error *err)
{
    const char *text = NULL;
    if (!config_require(config, name, &text, err))
        return false;
    *out = str_from(text);
    return curl_util_check_url(name, *out, err) &&
           (str_is_name(*out, ":/.-_~%[]", KIB) ||
            fail(err, ERR_INVALID, "%s has to be a plain URL, with no login, query or space",
                 name));
}

static bool load_addresses(struct arena *arena, const struct config *config,
                           struct oidc_settings *settings, struct error *err)
{
    struct str url = {0}, pem = {0};
    if (!read_url(config, "oidc.issuer", &settings->issuer, err))
        return false;
    if (str_find(settings->issuer, STR("/.well-known/")) < settings->issuer.len)
        return fail(err, ERR_INVALID, "oidc.issuer ends before /.well-known/");
    if (!read_url(config, "url", &url, err))
        return fail_context(err, "for single sign-on");
    while (str_ends(url, STR("/")))
        url.len--;
    settings->ca_file = config_text(config, "oidc.ca");
    if (settings->ca_file && !io_read_file(arena, settings->ca_file, 4 * MIB, &pem, err))
        return fail_context(err, "oidc.ca");
    if (settings->ca_file && str_find(pem, STR("CERTIFICATE-----")) == pem.len)
        return fail(err, ERR_INVALID, "oidc.ca holds no certificate in PEM form");
    return arena_printf(arena, &settings->start_url, err, "%.*s" OIDC_START_PATH, STR_ARG(url)) &&
           arena_printf(arena, &settings->redirect_uri, err, "%.*s" OIDC_CALLBACK_PATH,
                        STR_ARG(url));
}

static bool load_client(struct arena *arena, const struct config *config,
                        struct oidc_settings *settings, struct error *err)
{
    const char *id = NULL;
    if (!config_require(config, "oidc.client_id", &id, err))
        return false;
    settings->client_id = str_from(id);
    settings->scopes = config_list(config, "oidc.scopes");
    for (size_t i = 0; i < settings->scopes.count; i++)
        if (!str_is_name(settings->scopes.items[i], ":/._-", 256))
            return fail(err, ERR_INVALID,
                        "oidc.scopes is a list of words, such as [profile, groups]");
    return secret_of_setting(arena, "oidc.client_secret",
                             str_from(config_text(config, "oidc.client_secret")),
                             &settings->client_secret, err);
}

static bool load_groups(struct arena *arena, const struct node *map, struct oidc_settings *settings,
                        struct error *err)
{
    if (map && map->count == 0)
        return node_fail(map, err,
                         "oidc.groups is empty; leave it out to use the provider's names");
    NODE_EACH (node, map) {
        struct oidc_group *group = ARENA_PUSH(arena, settings->groups, settings->group_count, err);
        if (!group || !node_texts(arena, node, &group->values, err))
            return false;
        group->name = node->key->text;
        if (!rules_is_group_name(group->name) && !str_is(group->name, "*"))
            return node_fail(node->key, err,
                             "a key of oidc.groups is warden's name for the group: 1 to 64 of "
                             "A-Za-z0-9_.- or '*'. The provider's name is the value");
    }
    return true;
}

bool oidc_settings_load(struct arena *arena, const struct config *config,
                        const struct oidc_settings **out, struct error *err)
{
    if (!is_set_up(config))
        return true;
    struct oidc_settings *settings = ARENA_NEW(arena, struct oidc_settings, 1, err);
    if (!settings)
        return false;
    const char *groups_claim = config_text(config, "oidc.groups_claim") ?: "groups";
    *settings = (struct oidc_settings){
        .name_claim = str_from(config_text(config, "oidc.name_claim") ?: "preferred_username"),
        .groups_claim = str_from(groups_claim),
        .roles_claim = str_from(config_text(config, "oidc.roles_claim") ?: groups_claim),
        .admins = config_list(config, "oidc.admins"),
        .auditors = config_list(config, "oidc.auditors"),
        .approvers = config_list(config, "oidc.approvers"),
        .trust_ms = config_number(config, "oidc.trust_claims_for"),
    };
    if (settings->trust_ms < MINUTE_MS)
        return fail(err, ERR_INVALID, "oidc.trust_claims_for is at least 1m");
    if (!load_addresses(arena, config, settings, err) ||
        !load_client(arena, config, settings, err) ||
        !load_groups(arena, config_map(config, "oidc.groups"), settings, err))
        return false;
    *out = settings;
    return true;
}
