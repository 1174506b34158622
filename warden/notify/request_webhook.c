#include "warden/notify/request_webhook.h"
#include "common/document.h"
#include "warden/notify/endpoint.h"
#include "warden/notify/signed_post.h"

struct request_webhook {
    struct str key;
    bool (*write)(struct arena *, const struct summary *, struct http_call *, struct error *);
};

static bool write_json(struct arena *arena, const struct summary *summary, struct http_call *call,
                       struct error *err)
{
    (void)arena, (void)err;
    call->json = summary->json;
    return true;
}

static bool write_for_ntfy(struct arena *arena, const struct summary *summary,
                           struct http_call *call, struct error *err)
{
    struct str *headers = ARENA_NEW(arena, struct str, 2, err);
    call->json = summary->text;
    call->content_type = "text/plain";
    call->headers = (struct str_list){headers, 2};
    return headers && arena_printf(arena, &headers[0], err, "Title: %s", summary->title.ptr) &&
           arena_printf(arena, &headers[1], err, "Click: %s", summary->url.ptr);
}

static struct doc add_element(struct doc list, const char *type)
{
    const struct doc element = doc_object(list, NULL);
    doc_text(element, "type", type);
    return element;
}

/* In a TextBlock, Teams would read Markdown. */
static struct doc add_line(struct doc body, struct str text)
{
    const struct doc run =
        add_element(doc_array(add_element(body, "RichTextBlock"), "inlines"), "TextRun");
    doc_string(run, "text", text);
    return run;
}

static bool write_for_teams(struct arena *arena, const struct summary *summary,
                            struct http_call *call, struct error *err)
{
    CLEANUP(doc_release) struct doc message = doc_new_object(MIB);
    doc_text(message, "type", "message");
    doc_string(message, "summary", summary->title);
    const struct doc attachment = doc_object(doc_array(message, "attachments"), NULL);
    doc_text(attachment, "contentType", "application/vnd.microsoft.card.adaptive");
    const struct doc card = doc_object(attachment, "content");
    doc_text(card, "type", "AdaptiveCard");
    doc_text(card, "version", "1.2");

    const struct doc body = doc_array(card, "body");
    doc_text(add_line(body, summary->title), "weight", "Bolder");
    for (struct str rest = summary->text, line; str_cut(rest, '\n', &line, &rest);)
        add_line(body, line);
    const struct doc link = add_element(doc_array(card, "actions"), "Action.OpenUrl");
    doc_text(link, "title", "Open in warden");
    doc_string(link, "url", summary->url);
    return doc_finish(message, arena, &call->json, err);
}

static bool post_summary(const struct notifier *notifier, const struct fold *fold,
                         const struct summary *summary, int64_t *retry_after_ms, struct error *why)
{
    const struct request_webhook *webhook = notifier->own;
    struct signed_post post = {
        fold->route->target, webhook->key, summary->id, {.ca_file = notifier->ca}};
    return webhook->write(&fold->txn->arena, summary, &post.call, why) &&
           signed_post_send(&fold->txn->arena, post, retry_after_ms, why);
}

bool request_webhook_load(struct arena *arena, const struct config *config,
                          const struct notifier **out, struct error *err)
{
    *out = NULL;
    struct request_webhook *webhook = ARENA_NEW(arena, struct request_webhook, 1, err);
    struct notifier *notifier = ARENA_NEW(arena, struct notifier, 1, err);
    if (!webhook || !notifier)
        return false;
    *notifier = (struct notifier){
        .send = post_summary,
        .own = webhook,
        .routes = {.read = endpoint_read_route},
        .per_minute = config_number(config, "webhook.messages_per_minute"),
    };
    if (!notice_routes_load(arena, config, "webhook.url", "webhook.groups", &notifier->routes,
                            err) ||
        !signed_post_key(arena, config, "webhook.secret", &webhook->key, err))
        return false;

    const struct str format = str_from(config_text(config, "webhook.format"));
    if (!notifier->routes.count)
        return !(webhook->key.len || format.len) ||
               fail(err, ERR_INVALID, "webhook.%s needs webhook.url or webhook.groups",
                    format.len ? "format" : "secret");
    webhook->write = !format.len || str_is(format, "json") ? write_json
                     : str_is(format, "ntfy")              ? write_for_ntfy
                     : str_is(format, "teams")             ? write_for_teams
                                                           : NULL;
    if (!webhook->write)
        return fail(err, ERR_INVALID, "webhook.format has to be json, ntfy or teams");
    if (webhook->write == write_json && !webhook->key.len)
        return fail(err, ERR_INVALID,
                    "set webhook.secret, with which messages are signed; make one with `echo "
                    "whsec_$(openssl rand -base64 32)`. For ntfy or Teams, set webhook.format");
    *out = notifier;
    return notifier_load(config, "webhook.ca", notifier, err);
}

bool request_webhook_run(const struct service *service, struct error *err)
{
    return notifier_run(service, SINK_REQUESTS, service->request_webhook, err);
}
