/* Whether people could sign in through the OpenID provider. */
#include "warden/cli/doctor/doctor.h"
#include "warden/oidc/provider.h"

static void judge_keys(struct arena *arena, const struct provider *provider,
                       struct findings *findings)
{
    struct error err = {0};
    const struct json *keys = NULL;
    if (!provider_keys(arena, provider, &keys, &err))
        findings_add(findings, "  keys", FINDING_FAILED, "%s", err.text);
    else if (id_token_count_keys(keys) == 0 ||
             !provider_offers(provider, "id_token_signing_alg_values_supported",
                              ID_TOKEN_ALGORITHMS))
        findings_add(findings, "  keys", FINDING_FAILED,
                     "it has to sign with one of " ID_TOKEN_ALGORITHMS
                     "; an RSA key needs 2048 bits");
    else
        findings_add(findings, "  keys", FINDING_HOLDS, "%zu can sign", id_token_count_keys(keys));
}

static void judge_client(struct arena *arena, const struct provider *provider,
                         struct findings *findings)
{
    struct error err = {0};
    if (provider_try_client(arena, provider, &err))
        findings_add(findings, "  client", FINDING_HOLDS,
                     "it is not refused; its redirect URI has to be %s",
                     provider->settings->redirect_uri.ptr);
    else
        findings_add(findings, "  client", FINDING_FAILED, "%s", err.text);
    if (!provider->settings->client_secret.len &&
        !provider_offers(provider, "code_challenge_methods_supported", "S256"))
        findings_add(findings, "  client", FINDING_WEAK,
                     "it has no secret, and the provider does not say that it checks PKCE");
}

/* A faulty rule file is for --pools to report. */
static void judge_groups(const struct config *config, const struct oidc_settings *settings,
                         struct findings *findings)
{
    struct error err = {0};
    CLEANUP(rules_freep) struct rules *rules = NULL;
    if (!config_text(config, "rules") || !rules_load(config_text(config, "rules"), &rules, &err))
        return;
    const struct str_list asked = rules_groups(rules);
    const struct node *map = config_map(config, "oidc.groups");
    if (asked.count == 0 && settings->approvers.count == 0 && !(map && node_get(map, "*")))
        findings_add(findings, "  groups", FINDING_WEAK,
                     "nobody becomes an approver: give an agent a team, or set oidc.approvers");
    for (size_t i = 0; map && i < asked.count; i++)
        if (!node_get(map, asked.items[i].ptr))
            findings_add(findings, "  groups", FINDING_WEAK,
                         "the rules name the group %s, and oidc.groups does not",
                         asked.items[i].ptr);
}

void doctor_examine_signon(const struct config *config, struct findings *findings)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    struct error err = {0};
    const struct oidc_settings *settings = NULL;
    struct provider provider = {0};
    if (!oidc_settings_load(&arena, config, &settings, &err) ||
        (settings && !provider_discover(&arena, settings, &provider, &err))) {
        findings_add(findings, "sign-on", FINDING_FAILED, "%s", err.text);
    } else if (settings) {
        findings_add(findings, "sign-on", FINDING_HOLDS, "%s answers", settings->issuer.ptr);
        judge_keys(&arena, &provider, findings);
        judge_client(&arena, &provider, findings);
        judge_groups(config, settings, findings);
    }
}
