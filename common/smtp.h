/* smtp - hand one message to a mail server through libcurl, and keep what the server said of it.
 *
 * Memory:  the struct has to outlive the handle, whose clean-up still talks to the server.
 */
#pragma once
#include "common/curl_util.h"

enum { SMTP_REPLY_BYTES = 512 };

struct smtp {
    const char *from;
    struct curl_slist *recipients; /* without any it only logs in */
    const char *user, *password;   /* NULL for no login. With one, the server has to take it */
    bool is_plain;                 /* it does without STARTTLS, which is otherwise required */
    struct str unsent;             /* the message */

    /* The rest is how it went. */
    bool logged_in;        /* the server's last line accepted a login */
    bool lacked_login;     /* so we went no further */
    bool has_refused_some; /* of the recipients, or anything else before it took the rest */
    bool written;          /* all of the message is with libcurl */
    enum { SMTP_OPEN, SMTP_TAKEN, SMTP_REFUSED } end;
    char reply[SMTP_REPLY_BYTES + 1]; /* the line that said so */
};

/* The caller sets the URL and the way there. False if libcurl refuses. */
MUST_CHECK bool smtp_set_options(CURL *curl, struct smtp *smtp);
