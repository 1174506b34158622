#include "common/smtp.h"

#include <stdio.h>
#include <string.h>

static size_t on_read(char *room, size_t size, size_t count, void *argument)
{
    struct smtp *smtp = argument;
    const struct str part = str_slice(smtp->unsent, 0, size * count);
    memcpy(room, part.ptr, part.len);
    smtp->unsent = str_skip(smtp->unsent, part.len);
    smtp->written = smtp->unsent.len == 0;
    return part.len;
}

/* libcurl passes each line of the server's as a header. */
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static size_t on_reply(char *bytes, size_t size, size_t count, void *argument)
{
    struct smtp *smtp = argument;
    const struct str line = str_trim((struct str){bytes, size * count});
    const bool refuses = str_starts(line, STR("4")) || str_starts(line, STR("5"));
    const bool takes = smtp->written && str_starts(line, STR("250"));
    smtp->logged_in = str_starts(line, STR("235"));
    if (!smtp->written && str_starts(line, STR("354"))) {
        smtp->has_refused_some = smtp->end == SMTP_REFUSED;
        smtp->end = SMTP_OPEN; /* it asks for the message, so no earlier refusal was the end */
    } else if (smtp->end == SMTP_OPEN && (refuses || takes)) {
        smtp->end = takes ? SMTP_TAKEN : SMTP_REFUSED;
        /* Whole, or its code alone: half a secret would pass the filter. */
        snprintf(smtp->reply, sizeof smtp->reply, "%.*s",
                 line.len <= SMTP_REPLY_BYTES ? (int)line.len : 3, line.ptr);
    }
    return size * count;
}

/* Just before MAIL FROM. Where a server offers no login, libcurl would go on without one. */
// NOLINTNEXTLINE(readability-non-const-parameter): libcurl's type
static int require_login(void *argument, char *peer, char *own, int peer_port, int own_port)
{
    (void)peer, (void)own, (void)peer_port, (void)own_port;
    struct smtp *smtp = argument;
    smtp->lacked_login = !smtp->logged_in;
    return smtp->logged_in ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
}

static bool set_message(CURL *curl, struct smtp *smtp)
{
    if (!smtp->recipients)
        return !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "NOOP") &&
               !curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    return !curl_easy_setopt(curl, CURLOPT_MAIL_FROM, smtp->from) &&
           !curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, smtp->recipients) &&
           !curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L) &&
           !curl_easy_setopt(curl, CURLOPT_READFUNCTION, on_read) &&
           !curl_easy_setopt(curl, CURLOPT_READDATA, smtp);
}

bool smtp_set_options(CURL *curl, struct smtp *smtp)
{
    return (smtp->is_plain || !curl_easy_setopt(curl, CURLOPT_USE_SSL, (long)CURLUSESSL_ALL)) &&
           (!smtp->user || (!curl_easy_setopt(curl, CURLOPT_USERNAME, smtp->user) &&
                            !curl_easy_setopt(curl, CURLOPT_PASSWORD, smtp->password) &&
                            !curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, require_login) &&
                            !curl_easy_setopt(curl, CURLOPT_PREREQDATA, smtp))) &&
           !curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_reply) &&
           !curl_easy_setopt(curl, CURLOPT_HEADERDATA, smtp) && set_message(curl, smtp);
}
