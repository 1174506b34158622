/* email - one plain-text message, handed to a mail server over TLS. */
#include "common/clock.h"
#include "common/digest.h"
#include "common/text.h"
#include "executor/remote/mime.h"
#include "executor/remote/transfer.h"

#include <stdio.h>
#include <string.h>

#define MESSAGE_BYTES (8 * MIB)
enum { ADDRESS_MAX_BYTES = 320, REPLY_MAX_BYTES = 512 };

static const struct {
    const char *key, *header;
} fields[] = {{"to", "To"}, {"cc", "Cc"}, {"bcc", NULL}};

struct delivery {
    struct transfer transfer;
    struct curl_slist *recipients;
    struct str unsent;
    bool logged_in;                    /* the server's last line accepted a login */
    bool lacked_login;                 /* so we went no further */
    bool written;                      /* all of the message is with libcurl */
    enum { OPEN, TAKEN, REFUSED } end; /* what the server has said of it */
    char reply[REPLY_MAX_BYTES + 1];   /* the line that said so */
};

static void delivery_release(struct delivery *delivery)
{
    transfer_release(&delivery->transfer);
    curl_slist_free_all(delivery->recipients);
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

static size_t on_read(char *room, size_t size, size_t count, void *argument)
{
    struct delivery *delivery = argument;
    const struct str part = str_slice(delivery->unsent, 0, size * count);
    memcpy(room, part.ptr, part.len);
    delivery->unsent = str_skip(delivery->unsent, part.len);
    delivery->written = delivery->unsent.len == 0;
    return part.len;
}

/* libcurl passes each line of the server's as a header. */
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static size_t on_reply(char *bytes, size_t size, size_t count, void *argument)
{
    struct delivery *delivery = argument;
    const struct str line = str_trim((struct str){bytes, size * count});
    const bool refuses = str_starts(line, STR("4")) || str_starts(line, STR("5"));
    const bool takes = delivery->written && str_starts(line, STR("250"));
    delivery->logged_in = str_starts(line, STR("235"));
    if (!delivery->written && str_starts(line, STR("354"))) {
        delivery->end = OPEN; /* it asks for the message, so no earlier refusal was the end */
    } else if (delivery->end == OPEN && (refuses || takes)) {
        delivery->end = takes ? TAKEN : REFUSED;
        /* Whole, or its code alone: half a secret would pass the filter. */
        snprintf(delivery->reply, sizeof delivery->reply, "%.*s",
                 line.len <= REPLY_MAX_BYTES ? (int)line.len : 3, line.ptr);
    }
    return size * count;
}

/* Just before MAIL FROM. Where a server offers no login, libcurl would go on without one. */
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static int require_login(void *argument, char *peer, char *own, int peer_port, int own_port)
{
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    struct delivery *delivery = argument;
    delivery->lacked_login = !delivery->logged_in;
    return delivery->logged_in ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

static bool set_options(struct delivery *delivery, struct str password)
{
    CURL *curl = delivery->transfer.curl;
    const struct json *run = delivery->transfer.job->run;
    const struct str from = json_get_string(run, "from");
    const struct str user = json_get_string(json_get(run, "auth"), "user");
    /* The path is the name after EHLO, which would otherwise be this machine's. */
    char path[ADDRESS_MAX_BYTES + 2];
    snprintf(path, sizeof path, "/%s", domain_of(from).ptr);
    return !curl_url_set(delivery->transfer.url, CURLUPART_PATH, path, 0) &&
           !curl_easy_setopt(curl, CURLOPT_USE_SSL, (long)CURLUSESSL_ALL) &&
           (!user.ptr || (!curl_easy_setopt(curl, CURLOPT_USERNAME, user.ptr) &&
                          !curl_easy_setopt(curl, CURLOPT_PASSWORD, password.ptr) &&
                          !curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, require_login) &&
                          !curl_easy_setopt(curl, CURLOPT_PREREQDATA, delivery))) &&
           !curl_easy_setopt(curl, CURLOPT_MAIL_FROM, from.ptr) &&
           !curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, delivery->recipients) &&
           !curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_read) &&
           !curl_easy_setopt(curl, CURLOPT_READDATA, delivery) &&
           !curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_reply) &&
           !curl_easy_setopt(curl, CURLOPT_HEADERDATA, delivery);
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
            if (!curl_util_list_add(&delivery->recipients, address->text.ptr, err))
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
        buf_finish(&message, &delivery.unsent, err) && deliver(&delivery, job, err);

    if (delivered || delivery.end == TAKEN) {
        job->report->limit = LIMIT_NONE; /* whatever ended the goodbye */
        if (arena_printf(job->arena, &receipt, err, "Message-ID: %s\n%s\n", id.ptr, delivery.reply))
            capture_add(&job->report->streams[0], receipt);
        return true;
    }
    if (delivery.lacked_login)
        return fail(
            err, ERR_INVALID,
            "The message was not sent: the tool has `auth`, but the server offers no login.");
    if (delivery.end == REFUSED)
        return fail(err, err->kind, "The message was not sent: the server said \"%s\".",
                    delivery.reply);
    if (delivery.written)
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
