/* email - one plain-text message, handed to a mail server over TLS. */
#include "common/clock.h"
#include "common/digest.h"
#include "common/mime.h"
#include "common/smtp.h"
#include "common/text.h"
#include "executor/remote/transfer.h"

#include <stdio.h>

#define MESSAGE_BYTES (8 * MIB)
enum { ADDRESS_MAX_BYTES = 320 };

static const struct {
    const char *key, *header;
} fields[] = {{"to", "To"}, {"cc", "Cc"}, {"bcc", NULL}};

struct delivery {
    struct transfer transfer;
    struct smtp smtp;
};

static void delivery_release(struct delivery *delivery)
{
    transfer_release(&delivery->transfer);
    curl_slist_free_all(delivery->smtp.recipients);
}

static struct str domain_of(struct str address)
{
    return str_skip(address, str_find(address, STR("@")) + 1);
}

static bool is_address(const struct json *value)
{
    return json_is(value, JSON_STRING) &&
           str_is_name(value->text, "@.#$&'*+-/=?^_`{|}~", ADDRESS_MAX_BYTES) &&
           str_is_name(domain_of(value->text), "-_.", ADDRESS_MAX_BYTES);
}

static bool check_email(const struct json *run, struct error *err)
{
    const struct str server = json_get_string(run, "server");
    const struct json *auth = json_get(run, "auth");
    bool sound = server.len && !text_has_control(server) && is_address(json_get(run, "from")) &&
                 json_get_string(run, "subject").ptr && json_get_string(run, "body").ptr &&
                 (!auth || (auth->count == 2 && json_get_string(auth, "user").len));
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        JSON_EACH (address, json_get(run, fields[i].key)) {
            sound = sound && is_address(address);
            count++;
        }
    return (sound && count > 0) ||
           fail(err, ERR_INVALID,
                "an email action needs a well-formed server, from, recipients, subject and body");
}

static void compose(const struct json *run, struct str id, struct buf *out)
{
    mime_add_date(out, clock_now());
    buf_printf(out, "From: %s\r\n", json_get_string(run, "from").ptr);
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        const struct json *list = json_get(run, fields[i].key);
        if (!fields[i].header || !json_first(list))
            continue;
        buf_printf(out, "%s:", fields[i].header);
        JSON_EACH (address, list)
            buf_printf(out, " %s%s\r\n", address->text.ptr, address->next ? "," : "");
    }
    mime_add_subject(out, json_get_string(run, "subject"));
    buf_printf(out, "Message-ID: %s\r\n", id.ptr);
    mime_add_body(out, json_get_string(run, "body"));
}

static bool set_options(struct delivery *delivery, struct str password)
{
    const struct json *run = delivery->transfer.job->run;
    const struct str from = json_get_string(run, "from");
    delivery->smtp.from = from.ptr;
    delivery->smtp.user = json_get_string(json_get(run, "auth"), "user").ptr;
    delivery->smtp.password = password.ptr;
    /* The path is the name after EHLO, which would otherwise be this machine's. */
    char path[ADDRESS_MAX_BYTES + 2];
    snprintf(path, sizeof path, "/%s", domain_of(from).ptr);
    return !curl_url_set(delivery->transfer.url, CURLUPART_PATH, path, 0) &&
           smtp_set_options(delivery->transfer.curl, &delivery->smtp);
}

static bool deliver(struct delivery *delivery, struct remote_job *job, struct error *err)
{
    struct transfer *transfer = &delivery->transfer;
    const struct json *auth = json_get(job->run, "auth");
    struct str password = {0};
    if (!transfer_begin(transfer, job, json_get_string(job->run, "server").ptr, "smtp smtps",
                        err) ||
        (auth && !secrets_for_host(job->secrets, json_get_string(auth, "secret"), transfer->host,
                                   &password, err)))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        JSON_EACH (address, json_get(job->run, fields[i].key))
            if (!curl_util_list_add(&delivery->smtp.recipients, address->text.ptr, err))
                return false;
    if (!set_options(delivery, password))
        return fail(err, ERR_INTERNAL, "libcurl refused an option");
    return transfer_perform(transfer, err);
}

static bool run_email(struct remote_job *job, struct error *err)
{
    CLEANUP(buf_release) struct buf message = buf_with_limit(MESSAGE_BYTES);
    CLEANUP(delivery_release) struct delivery delivery = {0};
    struct str id, receipt;
    if (!arena_printf(job->arena, &id, err, "<%.32s@%s>", digest_of(job->key).hex,
                      domain_of(json_get_string(job->run, "from")).ptr))
        return false;
    compose(job->run, id, &message);
    const bool delivered =
        buf_finish(&message, &delivery.smtp.unsent, err) && deliver(&delivery, job, err);

    if (delivered || delivery.smtp.end == SMTP_TAKEN) {
        job->report->limit = LIMIT_NONE; /* whatever ended the goodbye */
        if (arena_printf(job->arena, &receipt, err, "Message-ID: %s\n%s\n", id.ptr,
                         delivery.smtp.reply))
            capture_add(&job->report->streams[0], receipt);
        return true;
    }
    if (delivery.smtp.lacked_login)
        return fail(
            err, ERR_INVALID,
            "The message was not sent: the tool has `auth`, but the server offers no login.");
    if (delivery.smtp.end == SMTP_REFUSED)
        return fail(err, err->kind, "The message was not sent: the server said \"%s\".",
                    delivery.smtp.reply);
    if (delivery.smtp.written)
        return fail(err, err->kind, "The message may have been sent, but no answer came: %s.",
                    err->text);
    return fail(err, err->kind, "The message was not sent: %s.", err->text);
}

const struct remote_tool remote_email = {
    .kind = "email",
    .keys = "kind server from to cc bcc subject body auth ca",
    .check = check_email,
    .run = run_email,
};
