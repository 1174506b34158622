/* rpc - JSON-RPC 2.0 messages, as MCP uses them. Input is hostile. */
#pragma once
#include "common/document.h"

#define RPC_MAX_BYTES MIB /* well over a request's limit, so that the intake names that one */
#define RPC_REPLY_BYTES (64 * MIB)
#define RPC_META "io.modelcontextprotocol/"

enum rpc_code {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
};

struct rpc {
    const struct json *id;     /* NULL unless it is a request, which needs an answer */
    struct str method;         /* empty in a response */
    const struct json *params; /* an object, or NULL */
    const struct json *meta;   /* params._meta */
    bool stateless;            /* it names its own revision, as from 2026-07-28 on */
    struct str version;        /* that revision */
};

/* After an error, *code says which and out->id is set if it was sound. */
MUST_CHECK bool rpc_parse(struct arena *arena, struct str text, struct rpc *out,
                          enum rpc_code *code, struct error *err);
/* A string or an integer, as an id and a progress token are. */
bool rpc_is_id(const struct json *value);
/* The id that a notifications/cancelled names. NULL for any other message. */
const struct json *rpc_cancelled_id(const struct rpc *rpc);

struct doc rpc_new_message(void);
/* These return the result or the error, for further members. */
struct doc rpc_add_result(struct doc message, const struct rpc *request);
struct doc rpc_add_error(struct doc message, const struct json *id, enum rpc_code code,
                         const char *text);
void rpc_write_error(struct buf *out, const struct json *id, enum rpc_code code, const char *text);

/* A header's value in the form for one that is not plain ASCII. */
void rpc_add_wrapped(struct buf *out, struct str value);
