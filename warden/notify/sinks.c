#include "warden/notify/sinks.h"
#include "common/log.h"
#include "warden/notify/alert_webhook.h"
#include "warden/notify/mailer.h"
#include "warden/notify/request_webhook.h"
#include "warden/notify/slack/slack.h"

bool sinks_load(struct arena *arena, struct service *service, struct error *err)
{
    const struct config *config = service->config;
    return slack_load(arena, config, &service->slack, err) &&
           alert_webhook_load(arena, config, &service->alert_webhook, err) &&
           request_webhook_load(arena, config, &service->request_webhook, err) &&
           mailer_load(arena, config, &service->mailer, err);
}

void sinks_warn_of_groups(const struct service *service, const struct rules *rules)
{
    static const char *const maps[] = {"slack.channels", "webhook.groups", "email.groups"};
    for (size_t i = 0; i < ARRAY_LEN(maps); i++)
        NODE_EACH (node, config_map(service->config, maps[i]))
            if (!str_list_has(rules_groups(rules), node->key->text))
                log_warning("%s.%s: no rule asks that group", maps[i], node->key->text.ptr);
}

bool sinks_enrol(const struct service *service, struct error *err)
{
    return (!service->slack || delivery_enrol(service, SINK_SLACK, err)) &&
           (!service->alert_webhook || delivery_enrol(service, SINK_ALERTS, err)) &&
           (!service->request_webhook || delivery_enrol(service, SINK_REQUESTS, err)) &&
           (!service->mailer || delivery_enrol(service, SINK_EMAIL, err));
}
