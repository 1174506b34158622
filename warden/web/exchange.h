/* exchange - one HTTP request, and the reply that a handler makes for it.
 *
 * Trust:   all of the request is hostile. Only `account` and `bearer` have been checked.
 * Memory:  everything lives until the reply has been sent.
 * Threads: one at a time. A handler has a worker to itself and may block, but not for long, since
 *          workers are few. To wait, it sets `next` and has `waker` called. That step runs on the
 *          server's one loop and must not block, and nor may the handler of a quick route
 * (routes.h).
 */
#pragma once
#include "common/document.h"
#include "common/peer.h"
#include "warden/intake/agent_call.h"
#include "warden/store/accounts.h"

#include <microhttpd.h>

/* Enough for the largest request, with every character of it spelled out. */
#define EXCHANGE_REPLY_BYTES (64 * MIB)
/* More than libmicrohttpd accepts of all headers together. */
#define EXCHANGE_HEADER_BYTES (64 * KIB)

#define MEDIA_JSON "application/json"
#define MEDIA_HTML "text/html; charset=utf-8"

struct exchange;

/* Makes the reply, or fails: ERR_INVALID is told to the caller with 400, others are logged. */
typedef bool handler_fn(struct exchange *x, struct error *err);

struct exchange {
    const struct service *service;
    struct MHD_Connection *connection; /* NULL in `reply.end`, and with it all that was sent */
    struct arena arena;

    handler_fn *next; /* goes on once `waker` has been called */
    struct waker waker;
    void *state;     /* from one step to the next */
    bool is_crowded; /* its caller holds so many connections that it should not wait for a result */

    const char *method;
    struct str target;      /* path and query, as sent */
    struct str path, query; /* not decoded */
    struct str path_arg;    /* the segment that the route's "*" matched, decoded */
    struct str body;

    const struct account *account; /* on a route that demands one */
    struct str sso_name;           /* whom a proxy has signed in; empty if it named nobody */
    struct str form_secret;        /* see session.h */
    struct txn account_txn;        /* committed; it holds the account's memory */

    /* On a route for agents. On a quick one the token may have been checked only for an
     * earlier request of the connection: act through http_intake.h, which checks it again. */
    struct bearer bearer;
    bool bearer_is_checked;
    const struct rules *rules;  /* which have its agent */
    struct bearer *last_bearer; /* of the connection, in memory of its own; or NULL */

    struct {
        unsigned status;
        const char *media_type;
        struct buf body;
        bool is_json; /* the body is still to be written from `json` */
        struct doc json;
        struct reply_header {
            const char *name;
            struct str value;
        } * headers;
        size_t header_count;
        /* If not NULL, runs on the loop once the body so far has been written. It adds the next
         * piece, and sets this again unless that is the last. */
        handler_fn *more;
        bool more_may_block; /* it runs on a worker instead */
        bool is_broken_off;  /* after the last piece, so that the client sees an error */
        handler_fn *end;     /* if not NULL, runs on the loop at the very end */
        size_t taken;        /* of the body, by libmicrohttpd */
        bool sent;           /* the whole reply was written */
    } reply;
};

/* NULL if there is no memory. */
struct exchange *exchange_new(const struct service *service, struct MHD_Connection *connection,
                              const char *target);
void exchange_free(struct exchange *x);

int exchange_socket(const struct exchange *x);
bool exchange_is_https(const struct exchange *x); /* by our own TLS, or by a proxy's */
bool exchange_is_own_origin(const struct exchange *x, struct str origin); /* that of `url` */
/* Whether the path ends in that segment, for a handler that serves "approve" and "deny" alike. */
bool exchange_verb_is(const struct exchange *x, const char *verb);

/* The zeroed str if absent. */
struct str exchange_header(const struct exchange *x, const char *name);
struct str exchange_cookie(const struct exchange *x, const char *name);
MUST_CHECK bool exchange_query(struct exchange *x, const char *name, struct str *out,
                               struct error *err);
MUST_CHECK bool exchange_form(struct exchange *x, const char *name, struct str *out,
                              struct error *err);
/* The same for a text area, whose lines a browser ends with CR LF. */
MUST_CHECK bool exchange_form_text(struct exchange *x, const char *name, struct str *out,
                                   struct error *err);
/* Leaves *out alone if the query lacks it. */
MUST_CHECK bool exchange_query_int(struct exchange *x, const char *name, int64_t min, int64_t max,
                                   int64_t *out, struct error *err);

/* The client: the other end of the connection, or whom a trusted proxy there speaks for. */
struct peer exchange_peer(const struct exchange *x);
/* All headers of that name, joined by commas. The zeroed str unless a trusted proxy sent them. */
struct str exchange_proxy_header(const struct exchange *x, const char *name, struct buf *room);

/* Starts the reply, or starts it again, and returns its empty body. */
struct buf *exchange_reply(struct exchange *x, unsigned status, const char *media_type);
/* The same for a reply that is a JSON object, which the exchange owns. */
struct doc exchange_reply_json(struct exchange *x, unsigned status);
MUST_CHECK bool exchange_add_header(struct exchange *x, const char *name, struct error *err,
                                    const char *format, ...) PRINTF(4, 5);
MUST_CHECK bool exchange_redirect(struct exchange *x, struct str target, struct error *err);
/* Replies {"error": text}. Yields true, since the handler has then done its work. */
bool exchange_json_error(struct exchange *x, unsigned status, const char *text);

/* Hands the reply to libmicrohttpd, with the reader for one that has `more`. Every reply leaves
 * through here. */
MUST_CHECK bool exchange_send(struct exchange *x, MHD_ContentReaderCallback read_stream,
                              void *context, struct error *err);
