#include "executor/egress/http_message.h"

#include "common/http_tool_limits.h"

#include <ctype.h>
#include <limits.h>

enum { GO_ON = 0, SKIP_BODY = 1, STOP = -1 };

static int on_line(http_parser *parser, const char *bytes, size_t len)
{
    struct http_message *message = parser->data;
    buf_add(&message->text, (struct str){bytes, len});
    message->line.len += len;
    return GO_ON;
}

static int on_name(http_parser *parser, const char *bytes, size_t len)
{
    struct http_message *message = parser->data;
    if (message->state != HTTP_MESSAGE_IN_HEAD)
        return GO_ON; /* a trailer */
    if (!message->in_name) {
        if (message->field_count == HTTP_MESSAGE_MAX_FIELDS)
            return STOP;
        message->field_count++;
        message->in_name = true;
    }
    buf_add(&message->text, (struct str){bytes, len});
    message->fields[message->field_count - 1].name.len += len;
    return GO_ON;
}

static int on_value(http_parser *parser, const char *bytes, size_t len)
{
    struct http_message *message = parser->data;
    if (message->state != HTTP_MESSAGE_IN_HEAD || !message->field_count)
        return GO_ON;
    message->in_name = false;
    buf_add(&message->text, (struct str){bytes, len});
    message->fields[message->field_count - 1].value.len += len;
    return GO_ON;
}

static int on_head(http_parser *parser)
{
    struct http_message *message = parser->data;
    message->state = HTTP_MESSAGE_IN_BODY;
    message->is_old = parser->http_minor == 0;
    message->chunked = parser->flags & F_CHUNKED;
    message->has_length = parser->content_length != ULLONG_MAX;
    message->length = message->has_length ? parser->content_length : 0;
    if (parser->type == HTTP_REQUEST) {
        message->method = http_method_str(parser->method);
        message->has_body = message->chunked || message->length;
    } else {
        message->status = parser->status_code;
        message->has_body = !message->answers_head && message->status >= HTTP_STATUS_OK &&
                            message->status != HTTP_STATUS_NO_CONTENT &&
                            message->status != HTTP_STATUS_NOT_MODIFIED;
    }
    http_parser_pause(parser, 1);
    return message->has_body ? GO_ON : SKIP_BODY;
}

static int on_body(http_parser *parser, const char *bytes, size_t len)
{
    buf_add(((struct http_message *)parser->data)->body, (struct str){bytes, len});
    return GO_ON;
}

static int on_end(http_parser *parser)
{
    ((struct http_message *)parser->data)->state = HTTP_MESSAGE_DONE;
    http_parser_pause(parser, 1);
    return GO_ON;
}

static bool parse(struct http_message *message, struct str *bytes, struct error *err)
{
    static const http_parser_settings settings = {
        .on_url = on_line,
        .on_status = on_line,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    http_parser *parser = &message->parser;
    *bytes = str_skip(*bytes, http_parser_execute(parser, &settings, bytes->ptr, bytes->len));
    const enum http_errno code = HTTP_PARSER_ERRNO(parser);
    if (code == HPE_CB_header_field)
        return fail(err, ERR_INVALID, "has more than %d headers", HTTP_MESSAGE_MAX_FIELDS);
    if (code == HPE_INVALID_EOF_STATE)
        return fail(err, ERR_INVALID, "was cut short");
    if (code != HPE_OK && code != HPE_PAUSED)
        return fail(err, ERR_INVALID, "is not well-formed HTTP (%s)", http_errno_description(code));
    http_parser_pause(parser, 0);
    return true;
}

static bool is_field_text(struct str text)
{
    for (size_t i = 0; i < text.len; i++)
        if (iscntrl((unsigned char)text.ptr[i]) && text.ptr[i] != '\t')
            return false;
    return true;
}

static void take_part(struct str *rest, struct str *part)
{
    *part = str_slice(*rest, 0, part->len);
    *rest = str_skip(*rest, part->len);
}

static bool settle_head(struct http_message *message, struct error *err)
{
    struct str rest;
    if (!buf_finish(&message->text, &rest, err))
        return false;
    take_part(&rest, &message->line);
    if (message->parser.http_major != 1 || !is_field_text(message->line))
        return fail(err, ERR_INVALID, "does not start as HTTP/1.1 does");
    size_t codings = 0;
    for (size_t i = 0; i < message->field_count; i++) {
        struct http_message_field *field = &message->fields[i];
        take_part(&rest, &field->name);
        take_part(&rest, &field->value);
        field->value = str_trim(field->value);
        if (!str_is_name(field->name, HTTP_TOOL_TOKEN_MARKS, HTTP_MESSAGE_HEAD_BYTES) ||
            !is_field_text(field->value))
            return fail(err, ERR_INVALID, "has a malformed header");
        if (str_is_caseless(field->name, "Transfer-Encoding") &&
            (codings++ || !str_is_caseless(field->value, "chunked") || message->has_length))
            return fail(err, ERR_INVALID, "has a Transfer-Encoding other than chunked alone");
    }
    return true;
}

void http_message_init(struct http_message *message, enum http_parser_type type)
{
    *message = (struct http_message){.text = buf_with_limit(HTTP_MESSAGE_HEAD_BYTES)};
    http_parser_init(&message->parser, type);
    message->parser.data = message;
}

void http_message_release(struct http_message *message)
{
    buf_wipe(&message->text);
}

bool http_message_read_head(struct http_message *message, struct str *bytes, struct error *err)
{
    const size_t before = bytes->len;
    if (!before)
        return fail(err, ERR_INVALID, "%s", message->head_bytes ? "was cut short" : "never came");
    if (!parse(message, bytes, err))
        return false;
    message->head_bytes += before - bytes->len;
    if (message->head_bytes > HTTP_MESSAGE_HEAD_BYTES)
        return fail(err, ERR_INVALID, "has more than %zu KiB of headers",
                    HTTP_MESSAGE_HEAD_BYTES / KIB);
    if (message->state == HTTP_MESSAGE_IN_HEAD)
        return true;
    /* The parser pauses before the last byte of a head. */
    struct str last = str_slice(*bytes, 0, 1);
    *bytes = str_skip(*bytes, 1);
    return settle_head(message, err) && parse(message, &last, err);
}

bool http_message_read_body(struct http_message *message, struct str *bytes, struct buf *body,
                            struct error *err)
{
    message->body = body;
    return message->state == HTTP_MESSAGE_DONE || parse(message, bytes, err);
}

static int fold(char byte)
{
    return byte == '_' ? '-' : tolower((unsigned char)byte);
}

bool http_message_same_name(struct str a, struct str b)
{
    for (size_t i = 0; i < a.len && i < b.len; i++)
        if (fold(a.ptr[i]) != fold(b.ptr[i]))
            return false;
    return a.len == b.len;
}

static bool is_listed(struct str name, struct str list, char separator)
{
    for (struct str item; list.len;) {
        str_cut(list, separator, &item, &list);
        if (http_message_same_name(name, str_trim(item)))
            return true;
    }
    return false;
}

bool http_message_name_among(struct str name, const char *names)
{
    return is_listed(name, str_from(names), ' ');
}

struct str http_message_get(const struct http_message *message, const char *name)
{
    for (size_t i = 0; i < message->field_count; i++)
        if (str_is_caseless(message->fields[i].name, name))
            return message->fields[i].value;
    return (struct str){0};
}

bool http_message_is_hop_field(const struct http_message *message, struct str name)
{
    for (size_t i = 0; i < message->field_count; i++)
        if (str_is_caseless(message->fields[i].name, "Connection") &&
            is_listed(name, message->fields[i].value, ','))
            return true;
    return http_message_name_among(name,
                                   "Connection Keep-Alive Proxy-Connection Proxy-Authorization "
                                   "Proxy-Authenticate TE Trailer Upgrade Transfer-Encoding "
                                   "Content-Length");
}
