/* http_client - call the warden's API, or another (libcurl). No redirect is followed.
 *
 * Memory:  a reply lives in the arena.
 * Threads: any. Each keeps its own connection between calls.
 */
#pragma once
#include "common/arena.h"

struct http_call {
    const char *base_url;           /* the setting `url` */
    const char *ca_file;            /* the setting `tls.ca`; NULL trusts the system's */
    const char *path;               /* from the slash, and already encoded */
    struct str json;                /* POST it; the zeroed str for a GET */
    const char *content_type;       /* of that body, if it is not JSON after all */
    struct str form;                /* or POST these fields, already encoded */
    const char *token;              /* for Authorization: Bearer, or NULL */
    struct str executor, signature; /* for the headers of common/job.h, or empty */
    struct str_list headers;        /* further ones, as whole lines that the caller vouches for */
    int64_t timeout_ms;
    /* For a server other than the warden. It is reached through the outbound proxy; no error names
     * its URL, which may be a secret; its reply has to be small; and the call ends when the program
     * stops, unless its body has gone out. */
    bool foreign;
    /* If not NULL, is given the reply's body as it arrives, and `body` stays empty. */
    void (*take_piece)(void *context, struct str piece);
    void *context;
};

struct http_reply {
    long status;
    int64_t retry_after_ms; /* 0 without that header; a day at most */
    struct str body, signature;
};

/* The header with which an OAuth client logs in: Basic, over parts that are encoded as in a form
 * (RFC 6749, 2.3.1). */
MUST_CHECK bool http_client_login(struct arena *arena, struct str id, struct str secret,
                                  struct str *out, struct error *err);

/* Closes this thread's connection, before a fork(). */
void http_client_hang_up(void);
/* True if there was a reply, whatever its status. ERR_RETRY if there was none. */
MUST_CHECK bool http_send(struct arena *arena, const struct http_call *call,
                          struct http_reply *reply, struct error *err);
