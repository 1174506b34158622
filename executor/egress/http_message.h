/* http_message - read one HTTP/1 request or response as it arrives (libhttp-parser).
 *
 * Trust:   the bytes are hostile. Nothing read here is passed on as it came: whoever forwards a
 *          message writes its head and its framing anew, so no two parsers can disagree on them.
 * Memory:  CLEANUP(http_message_release), after http_message_init(). It must not move.
 * Errors:  ERR_INVALID, with a phrase that goes after "the request" or "the answer".
 */
#pragma once
#include "common/buf.h"

#include <http_parser.h>

enum { HTTP_MESSAGE_HEAD_BYTES = 64 * KIB, HTTP_MESSAGE_MAX_FIELDS = 128 };

struct http_message_field {
    struct str name, value;
};

struct http_message {
    enum { HTTP_MESSAGE_IN_HEAD, HTTP_MESSAGE_IN_BODY, HTTP_MESSAGE_DONE } state;
    bool answers_head; /* set it for the response to a HEAD */

    /* Once the head is read: */
    const char *method;
    unsigned status;
    bool is_old;     /* HTTP/1.0 */
    struct str line; /* a request's target, or a response's phrase */
    struct http_message_field fields[HTTP_MESSAGE_MAX_FIELDS];
    size_t field_count;
    bool chunked, has_length, has_body;
    uint64_t length;

    http_parser parser;
    struct buf text; /* the line, the names and the values, end to end */
    size_t head_bytes;
    bool in_name;
    struct buf *body;
};

void http_message_init(struct http_message *message, enum http_parser_type type);
void http_message_release(struct http_message *message);

/* Both move `bytes` past what they used, and stop when the state changes. */
MUST_CHECK bool http_message_read_head(struct http_message *message, struct str *bytes,
                                       struct error *err);
/* Adds the body without its framing. No bytes mean that the sender has closed. */
MUST_CHECK bool http_message_read_body(struct http_message *message, struct str *bytes,
                                       struct buf *body, struct error *err);

/* Without regard to case, and taking "_" for "-", as CGI and its heirs do. */
bool http_message_same_name(struct str a, struct str b);
bool http_message_name_among(struct str name, const char *names); /* separated by spaces */
struct str http_message_get(const struct http_message *message,
                            const char *name); /* zeroed if absent */
/* Whether a field is about this one connection, or the framing. */
bool http_message_is_hop_field(const struct http_message *message, struct str name);
