/* rpc_client - JSON-RPC with one MCP server, over either transport.
 *
 * One request is open at a time. Of what the server sends meanwhile, a ping is answered, a
 * notification is dropped, and anything else but the answer is a fault.
 *
 * Trust:   the server is hostile. Its words never go into an error, which the agent reads as ours.
 * Errors:  phrases that follow the server's name. After one, the client is of no more use.
 * Threads: one at a time.
 */
#pragma once
#include "executor/remote/remote.h"

#define RPC_CLIENT_MESSAGE_BYTES (8 * MIB)
#define RPC_CLIENT_STATELESS "2026-07-28"

/* What lasts from one call to the next. */
struct rpc_client {
    const struct transport *transport;
    char version[16]; /* of the protocol; empty until it is agreed */
    int64_t last_id;
    bool tools_changed; /* the server has said so, since this was last cleared */

    /* stdio */
    struct sandbox *sandbox;
    int input;
    struct buf unsent, unread;

    /* HTTP */
    char session[1024];
};

/* The use of a client by one job. */
struct conversation {
    struct rpc_client *rpc;
    struct remote_job job; /* its report takes the server's stderr, and a limit that was reached */
    uint64_t received;     /* bytes */
    bool delivered;        /* the last request may have reached the server */
    bool forgotten;        /* the last request failed since the server has ended our session */
};

/* One request. Set the first five, and CLEANUP(rpc_client_release_exchange). */
struct exchange {
    struct conversation *conversation;
    const char *method;
    struct str members;            /* of `params`, as JSON without the braces */
    const struct json *definition; /* of a call: the tool's, */
    const struct json *arguments;  /* and these, from which HTTP takes headers */

    struct arena arena; /* holds the answer, which is one of: */
    const struct json *result, *error;
    bool was_mended; /* it had half a character in it */
};

struct transport {
    /* Sends a message. With an exchange, gives what comes to rpc_client_take() until it is
     * answered. */
    bool (*send)(struct conversation *conversation, struct str message, struct exchange *exchange,
                 struct error *err);
};
extern const struct transport transport_http, transport_stdio;
/* Tells a remote server that the client's session is over. Any answer will do. */
MUST_CHECK bool transport_http_leave(struct conversation *conversation, struct error *err);

/* True if it was answered, be it with an error. */
MUST_CHECK bool rpc_client_ask(struct exchange *exchange, struct error *err);
MUST_CHECK bool rpc_client_notify(struct conversation *conversation, const char *method,
                                  struct error *err);
void rpc_client_release_exchange(struct exchange *exchange);
bool rpc_client_is_stateless(const struct rpc_client *rpc);

/* For the transports. */
MUST_CHECK bool rpc_client_take(struct exchange *exchange, struct str message, struct error *err);
bool rpc_client_is_answered(const struct exchange *exchange);
/* Counts bytes that have come, of which `pending` belong to a message that has not ended. */
MUST_CHECK bool rpc_client_count(struct conversation *conversation, size_t bytes, size_t pending,
                                 struct error *err);
