#include "warden/notify/mailer.h"
#include "common/clock.h"
#include "common/host.h"
#include "common/log.h"
#include "common/mime.h"
#include "common/program.h"
#include "common/secret.h"
#include "common/smtp.h"
#include "warden/policy/syntax/email.h"

#define SMTP STR("smtp://")
#define SMTPS STR("smtps://")

struct mailer {
    struct str url, from, user, password;
    bool is_plain; /* a relay on this machine that needs no login */
};

static bool read_address(struct arena *arena, const char *setting, struct str text, struct str *out,
                         struct error *err)
{
    return email_parse(arena, str_trim(text), out, err) ||
           fail(err, err->kind, "%s: \"%.*s\" %s", setting, STR_ARG(text), err->text);
}

static bool read_route(struct arena *arena, const char *setting, struct str value,
                       struct notice_route *route, struct error *err)
{
    CLEANUP(buf_release) struct buf all = buf_with_limit(MIB);
    for (bool more = true; more;) {
        struct str address;
        more = str_cut(value, ',', &address, &value);
        if (!read_address(arena, setting, address, &address, err))
            return false;
        buf_printf(&all, "%s%s", address.ptr, more ? "," : "");
    }
    return arena_copy_buf(arena, &all, &route->target, err);
}

static bool read_login(struct arena *arena, const struct config *config, struct mailer *mailer,
                       struct error *err)
{
    mailer->user = str_from(config_text(config, "email.user"));
    return secret_of_password(arena, "email.password",
                              str_from(config_text(config, "email.password")), &mailer->password,
                              err) &&
           (!mailer->user.len == !mailer->password.len ||
            fail(err, ERR_INVALID, "set both email.user and email.password, or neither"));
}

/* After the sender and the login. */
static bool read_server(struct arena *arena, struct str given, struct mailer *mailer,
                        struct error *err)
{
    const bool starts_with_tls = str_starts(given, SMTPS);
    if (str_has(given, '@') || !(starts_with_tls || str_starts(given, SMTP)))
        return fail(err, ERR_INVALID,
                    "email.server has to be smtp://HOST:PORT or smtps://HOST:PORT, with no login");
    const struct str scheme = starts_with_tls ? SMTPS : SMTP;
    struct str host = str_slice(given, scheme.len, given.len - str_ends(given, STR("/")));
    uint16_t port = starts_with_tls ? 465 : 25;
    if (!host_split_port(host, &host, &port, err) || !host_parse(arena, host, &host, err))
        return fail(err, err->kind, "email.server, after %s, %s", scheme.ptr, err->text);
    mailer->is_plain = !mailer->user.len && str_is_among(host, "127.0.0.1 [::1] localhost");
    /* The path is the name after EHLO, which would otherwise be this machine's. */
    return arena_printf(arena, &mailer->url, err, "%s%s:%u/%.*s", scheme.ptr, host.ptr, port,
                        STR_ARG(email_domain(mailer->from)));
}

/* A message that has gone out would be repeated if we did not wait for the answer. */
static int on_progress(void *argument, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct smtp *smtp = argument;
    return !smtp->written && program_stopping();
}

static bool hand_over(const struct notifier *notifier, struct smtp *smtp, struct error *err)
{
    const struct mailer *mailer = notifier->own;
    const struct outbound_proxy *proxy = curl_util_proxy_for(mailer->url.ptr);
    smtp->from = mailer->from.ptr;
    smtp->user = mailer->user.ptr;
    smtp->password = mailer->password.ptr;
    smtp->is_plain = mailer->is_plain;
    CLEANUP(curl_easy_cleanupp) CURL *curl = curl_util_new();
    if (!curl || curl_easy_setopt(curl, CURLOPT_URL, mailer->url.ptr) ||
        !curl_util_secure(curl, notifier->ca, proxy) || !smtp_set_options(curl, smtp) ||
        curl_easy_setopt(curl, CURLOPT_MAIL_RCPT_ALLLOWFAILS, 1L) ||
        curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)DELIVERY_TIMEOUT_MS) ||
        curl_easy_setopt(curl, CURLOPT_SERVER_RESPONSE_TIMEOUT, DELIVERY_TIMEOUT_MS / 1000L) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress) ||
        curl_easy_setopt(curl, CURLOPT_XFERINFODATA, smtp) ||
        curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L))
        return fail(err, ERR_RETRY, "cannot set up a connection to the mail server");

    const CURLcode code = curl_easy_perform(curl);
    if (code == CURLE_OK || smtp->end == SMTP_TAKEN)
        return true;
    if (smtp->lacked_login)
        return fail(err, ERR_INVALID, "email.user is set, but the mail server offers no login");
    if (code == CURLE_LOGIN_DENIED) /* its own words could repeat the login */
        return fail(err, ERR_INVALID, "the mail server refused email.user and email.password");
    if (code == CURLE_USE_SSL_FAILED)
        return fail(err, ERR_INVALID, "the mail server offers no STARTTLS");
    if (smtp->end == SMTP_REFUSED)
        return fail(err, ERR_RETRY, "the mail server said \"%s\"", smtp->reply);
    if (proxy && curl_util_blame_proxy(curl, code, err))
        return false;
    return fail(err, ERR_RETRY, "no answer from the mail server: %s%s", curl_easy_strerror(code),
                code == CURLE_PEER_FAILED_VERIFICATION ? "; for a private CA, set email.ca" : "");
}

bool mailer_try(const struct notifier *notifier, struct error *err)
{
    struct smtp smtp = {0};
    return hand_over(notifier, &smtp, err);
}

static void compose(struct buf *out, struct str from, const struct curl_slist *recipients,
                    const struct summary *summary, struct str body)
{
    const struct str domain = email_domain(from);
    mime_add_date(out, clock_now());
    buf_printf(out, "From: warden <%s>\r\nTo:", from.ptr);
    for (const struct curl_slist *each = recipients; each; each = each->next)
        buf_printf(out, " %s%s\r\n", each->data, each->next ? "," : "");
    mime_add_subject(out, summary->title);
    buf_printf(out, "Message-ID: <%s@%.*s>\r\n", summary->id.ptr, STR_ARG(domain));
    if (summary->prompt.len) /* so that a reader can show a request's messages together */
        buf_printf(out, "References: <%.*s@%.*s>\r\n", STR_ARG(summary->prompt), STR_ARG(domain));
    buf_add_text(out, "Auto-Submitted: auto-generated\r\n");
    mime_add_body(out, body);
}

static bool send_mail(const struct notifier *notifier, const struct fold *fold,
                      const struct summary *summary, int64_t *retry_after_ms, struct error *why)
{
    const struct mailer *mailer = notifier->own;
    struct arena *arena = &fold->txn->arena;
    *retry_after_ms = 0;
    CLEANUP(curl_slist_free_allp) struct curl_slist *recipients = NULL;
    for (struct str rest = fold->route->target, address; rest.len;) {
        str_cut(rest, ',', &address, &rest);
        if (!arena_copy(arena, address, &address, why) ||
            !curl_util_list_add(&recipients, address.ptr, why))
            return false;
    }
    struct str body = {0};
    if (!arena_printf(arena, &body, why, "%s\n%s\n\nA reply to this message decides nothing.\n",
                      summary->text.ptr, summary->url.ptr))
        return false;
    CLEANUP(buf_release) struct buf message = buf_with_limit(4 * MIB);
    compose(&message, mailer->from, recipients, summary, body);
    struct smtp smtp = {.recipients = recipients};
    if (!buf_finish(&message, &smtp.unsent, why) || !hand_over(notifier, &smtp, why))
        return false;
    if (smtp.has_refused_some)
        log_warning("email: %s: the mail server refused some of its addresses",
                    fold->route->name.ptr);
    return true;
}

bool mailer_load(struct arena *arena, const struct config *config, const struct notifier **out,
                 struct error *err)
{
    *out = NULL;
    struct mailer *mailer = ARENA_NEW(arena, struct mailer, 1, err);
    struct notifier *notifier = ARENA_NEW(arena, struct notifier, 1, err);
    if (!mailer || !notifier)
        return false;
    *notifier = (struct notifier){
        .send = send_mail,
        .own = mailer,
        .routes = {.read = read_route, .takes_lists = true},
        .per_minute = config_number(config, "email.messages_per_minute"),
    };
    if (!notice_routes_load(arena, config, "email.to", "email.groups", &notifier->routes, err) ||
        !read_login(arena, config, mailer, err))
        return false;

    const char *server = config_text(config, "email.server");
    const char *from = config_text(config, "email.from");
    if (!notifier->routes.count)
        return !(server || from || mailer->user.len) ||
               fail(err, ERR_INVALID,
                    "e-mail needs somebody to go to; set email.to or email.groups");
    *out = notifier;
    return config_require(config, "email.server", &server, err) &&
           config_require(config, "email.from", &from, err) &&
           read_address(arena, "email.from", str_from(from), &mailer->from, err) &&
           read_server(arena, str_from(server), mailer, err) &&
           notifier_load(config, "email.ca", notifier, err);
}

bool mailer_run(const struct service *service, struct error *err)
{
    return notifier_run(service, SINK_EMAIL, service->mailer, err);
}
