#include "warden/web/exchange.h"
#include "common/urlencode.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

DEFINE_CLEANUP(struct MHD_Response *, MHD_destroy_response)

static const struct {
    const char *name, *value;
} security_headers[] = {
    {"Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; "
                                "script-src 'self'; connect-src 'self'; "
                                "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
    {"X-Frame-Options", "DENY"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
    /* With no-referrer, browsers would send our own forms with "Origin: null". */
    {"Referrer-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
};

struct exchange *exchange_new(const struct service *service, struct MHD_Connection *connection,
                              const char *target)
{
    struct exchange *x = calloc(1, sizeof *x);
    if (!x)
        return NULL;
    x->service = service;
    x->connection = connection;
    x->arena = arena_with_limit(4 * REQUEST_ARENA_BYTES);
    x->reply.body = buf_with_limit(EXCHANGE_REPLY_BYTES);
    struct error err = {0};
    if (!arena_copy(&x->arena, str_from(target), &x->target, &err)) {
        exchange_free(x);
        return NULL;
    }
    str_cut(x->target, '?', &x->path, &x->query);
    return x;
}

void exchange_free(struct exchange *x)
{
    if (!x)
        return;
    txn_end(&x->account_txn);
    buf_release(&x->reply.body);
    doc_release(&x->reply.json);
    arena_release(&x->arena);
    free(x);
}

int exchange_socket(const struct exchange *x)
{
    return MHD_get_connection_info(x->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

bool exchange_is_https(const struct exchange *x)
{
    const struct config *config = x->service->config;
    return config_text(config, "tls.certificate") ||
           url_is_https(str_from(config_text(config, "url")));
}

bool exchange_is_own_origin(const struct exchange *x, struct str origin)
{
    return str_equal(origin, url_origin(str_from(config_text(x->service->config, "url"))));
}

bool exchange_verb_is(const struct exchange *x, const char *verb)
{
    const char *slash = memrchr(x->path.ptr, '/', x->path.len);
    return slash && str_is(str_skip(x->path, (size_t)(slash + 1 - x->path.ptr)), verb);
}

struct str exchange_header(const struct exchange *x, const char *name)
{
    return str_from(MHD_lookup_connection_value(x->connection, MHD_HEADER_KIND, name));
}

struct str exchange_cookie(const struct exchange *x, const char *name)
{
    return str_from(MHD_lookup_connection_value(x->connection, MHD_COOKIE_KIND, name));
}

bool exchange_query(struct exchange *x, const char *name, struct str *out, struct error *err)
{
    return url_field(&x->arena, x->query, name, out, err);
}

bool exchange_form(struct exchange *x, const char *name, struct str *out, struct error *err)
{
    return url_field(&x->arena, x->body, name, out, err);
}

bool exchange_form_text(struct exchange *x, const char *name, struct str *out, struct error *err)
{
    if (!exchange_form(x, name, out, err))
        return false;
    CLEANUP(buf_release) struct buf text = buf_with_limit(out->len + 1);
    for (struct str sent = *out; sent.len; sent = str_skip(sent, 1))
        if (!str_starts(sent, STR("\r\n")))
            buf_add_byte(&text, sent.ptr[0]);
    return out->len == 0 || arena_copy_buf(&x->arena, &text, out, err);
}

bool exchange_query_int(struct exchange *x, const char *name, int64_t min, int64_t max,
                        int64_t *out, struct error *err)
{
    struct str text = {0};
    if (!exchange_query(x, name, &text, err))
        return false;
    if (text.ptr && (!str_to_int(text, out) || *out < min || *out > max))
        return fail(err, ERR_INVALID, "\"%s\" has to be a number from %" PRId64 " to %" PRId64,
                    name, min, max);
    return true;
}

static struct peer socket_peer(const struct exchange *x)
{
    return peer_of_socket(
        MHD_get_connection_info(x->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr);
}

static struct str_list proxies_of(const struct exchange *x)
{
    return config_list(x->service->config, "trusted_proxies");
}

struct header_join {
    const char *name;
    struct buf *values;
    size_t count;
};

static enum MHD_Result join_header(void *context, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    struct header_join *join = context;
    if (str_is_caseless(str_from(name), join->name)) {
        buf_add_text(join->values, join->count++ ? "," : "");
        buf_add(join->values, str_from(value));
    }
    return MHD_YES;
}

struct str exchange_proxy_header(const struct exchange *x, const char *name, struct buf *room)
{
    const struct peer peer = socket_peer(x);
    struct header_join join = {.name = name, .values = room};
    struct str joined = {0};
    struct error err = {0};
    if (peer_is_among(&peer, proxies_of(x)))
        MHD_get_connection_values(x->connection, MHD_HEADER_KIND, join_header, &join);
    return join.count && buf_finish(room, &joined, &err) ? joined : (struct str){0};
}

struct peer exchange_peer(const struct exchange *x)
{
    CLEANUP(buf_release) struct buf room = buf_with_limit(EXCHANGE_HEADER_BYTES);
    return peer_behind(socket_peer(x), exchange_proxy_header(x, "X-Forwarded-For", &room),
                       proxies_of(x));
}

struct buf *exchange_reply(struct exchange *x, unsigned status, const char *media_type)
{
    x->reply.status = status;
    x->reply.media_type = media_type;
    buf_clear(&x->reply.body);
    doc_release(&x->reply.json);
    x->reply.is_json = false;
    return &x->reply.body;
}

struct doc exchange_reply_json(struct exchange *x, unsigned status)
{
    exchange_reply(x, status, MEDIA_JSON);
    x->reply.is_json = true;
    return x->reply.json = doc_new_object(EXCHANGE_REPLY_BYTES);
}

bool exchange_add_header(struct exchange *x, const char *name, struct error *err,
                         const char *format, ...)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(EXCHANGE_HEADER_BYTES);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    struct reply_header header = {.name = name};
    if (!arena_copy_buf(&x->arena, &text, &header.value, err) ||
        !ARENA_PUSH(&x->arena, x->reply.headers, x->reply.header_count, err))
        return false;
    x->reply.headers[x->reply.header_count - 1] = header;
    return true;
}

bool exchange_redirect(struct exchange *x, struct str target, struct error *err)
{
    exchange_reply(x, MHD_HTTP_SEE_OTHER, MEDIA_HTML);
    return exchange_add_header(x, "Location", err, "%.*s",
                               STR_ARG(url_is_local(target) ? target : STR("/")));
}

bool exchange_json_error(struct exchange *x, unsigned status, const char *text)
{
    doc_text(exchange_reply_json(x, status), "error", text);
    return true;
}

bool exchange_send(struct exchange *x, MHD_ContentReaderCallback read_stream, void *context,
                   struct error *err)
{
    REQUIRE(x->reply.status != 0);
    if (x->reply.is_json)
        doc_write(x->reply.json, &x->reply.body);
    doc_release(&x->reply.json);
    struct str body = {0};
    if (!buf_finish(&x->reply.body, &body, err))
        return false;
    CLEANUP(MHD_destroy_responsep)
    struct MHD_Response *response =
        x->reply.more
            ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 4 * KIB, read_stream, context,
                                                NULL)
            : MHD_create_response_from_buffer(body.len, (void *)body.ptr, MHD_RESPMEM_PERSISTENT);

    /* libmicrohttpd refuses a value that holds a line end. */
    bool ok = response && MHD_add_response_header(response, "Content-Type", x->reply.media_type);
    for (size_t i = 0; ok && i < ARRAY_LEN(security_headers); i++)
        ok = MHD_add_response_header(response, security_headers[i].name, security_headers[i].value);
    if (ok && exchange_is_https(x))
        ok = MHD_add_response_header(response, "Strict-Transport-Security", "max-age=31536000");
    for (size_t i = 0; ok && i < x->reply.header_count; i++)
        ok = MHD_add_response_header(response, x->reply.headers[i].name,
                                     x->reply.headers[i].value.ptr);
    return (ok && MHD_queue_response(x->connection, x->reply.status, response)) ||
           fail(err, ERR_RETRY, "the reply could not be queued");
}
