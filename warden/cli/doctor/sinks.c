/* Whether notifications have a way to go. None is sent. */
#include "warden/notify/sinks.h"
#include "warden/cli/doctor/doctor.h"
#include "warden/notify/alert_webhook.h"
#include "warden/notify/mailer.h"
#include "warden/notify/slack/slack.h"

static void examine_urls(const char *row, const struct notice_routes *routes, const char *ca,
                         struct findings *findings)
{
    for (size_t i = 0; i < routes->count; i++) {
        const struct notice_route *route = &routes->items[i], *first = routes->items;
        while (!str_equal(first->name, route->name))
            first++;
        if (first == route)
            doctor_examine_url(row, route->name.ptr, route->target.ptr, ca, findings);
    }
}

static void examine_slack(const struct service *service, struct findings *findings)
{
    if (service->slack->bot_token.len)
        doctor_examine_url("slack", "slack.api_url", service->slack->api_url.ptr, NULL, findings);
    else
        examine_urls("slack", &service->slack->routes, NULL, findings);
}

static void examine_mailer(const struct notifier *mailer, struct findings *findings)
{
    struct error why = {0};
    if (mailer_try(mailer, &why))
        findings_add(findings, "email", FINDING_HOLDS,
                     "the mail server takes a connection, and any login that is set");
    else
        findings_add(findings, "email", FINDING_FAILED, "%s", why.text);
}

static bool has_route(const struct notifier *notifier, struct str group)
{
    return notifier && notice_routes_find(&notifier->routes, group);
}

/* Slack always has a default route. A faulty rule file is for --pools to report. */
static void examine_groups(const struct service *service, struct findings *findings)
{
    struct error ignored;
    const char *path = config_text(service->config, "rules");
    CLEANUP(rules_freep) struct rules *rules = NULL;
    if (service->slack || !(service->request_webhook || service->mailer) || !path ||
        !rules_load(path, &rules, &ignored))
        return;
    const struct str_list groups = rules_groups(rules);
    for (size_t i = 0; i < groups.count; i++)
        if (!has_route(service->request_webhook, groups.items[i]) &&
            !has_route(service->mailer, groups.items[i]))
            findings_add(findings, "  routes", FINDING_WEAK,
                         "the group %.*s is told of nothing that waits. Add it to webhook.groups "
                         "or email.groups",
                         STR_ARG(groups.items[i]));
}

void doctor_examine_sinks(const struct config *config, struct findings *findings)
{
    struct error why = {0};
    struct service service = {.config = config};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(16 * MIB);
    if (!sinks_load(&arena, &service, &why)) {
        findings_add(findings, "notify", FINDING_FAILED, "%s", why.text);
        return;
    }
    if (service.slack)
        examine_slack(&service, findings);
    if (service.alert_webhook)
        doctor_examine_url("alerts", "alerts.webhook_url", service.alert_webhook->url.ptr, NULL,
                           findings);
    if (service.request_webhook)
        examine_urls("webhook", &service.request_webhook->routes, service.request_webhook->ca,
                     findings);
    if (service.mailer)
        examine_mailer(service.mailer, findings);
    examine_groups(&service, findings);
}
