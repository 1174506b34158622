#include "warden/hook/plain_http.h"

#include "common/clock.h"
#include "common/io.h"

#include <arpa/inet.h>
#include <errno.h>
#include <http_parser.h>
#include <stdio.h>
#include <unistd.h>

#define REPLY_MAX_BYTES (16 * MIB)

struct server {
    struct str host, prefix; /* with the port; and the path without a last slash */
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6; /* the family of either is 0 if it has no such address */
};

static struct str part(struct str url, const struct http_parser_url *parts,
                       enum http_parser_url_fields field)
{
    const size_t from = parts->field_data[field].off;
    return str_slice(url, from, from + parts->field_data[field].len);
}

static bool find_server(const char *base_url, struct server *out)
{
    const struct str scheme = STR("http://"), url = str_from(base_url);
    struct http_parser_url parts = {0};
    if (!str_starts(url, scheme) || http_parser_parse_url(url.ptr, url.len, 0, &parts) != 0 ||
        (parts.field_set & (1U << UF_USERINFO | 1U << UF_QUERY | 1U << UF_FRAGMENT)))
        return false;
    const uint16_t port = htons(parts.port ? parts.port : 80);
    struct str path = part(url, &parts, UF_PATH);
    *out = (struct server){.host = str_slice(url, scheme.len, url.len - path.len)};
    while (str_ends(path, STR("/")))
        path.len--;
    out->prefix = path;

    char name[INET6_ADDRSTRLEN + 1];
    snprintf(name, sizeof name, "%.*s", STR_ARG(part(url, &parts, UF_HOST)));
    const bool is_local = str_is(str_from(name), "localhost");
    if (inet_pton(AF_INET, is_local ? "127.0.0.1" : name, &out->ipv4.sin_addr) == 1)
        out->ipv4.sin_family = AF_INET;
    if (inet_pton(AF_INET6, is_local ? "::1" : name, &out->ipv6.sin6_addr) == 1)
        out->ipv6.sin6_family = AF_INET6;
    out->ipv4.sin_port = out->ipv6.sin6_port = port;
    return out->ipv4.sin_family || out->ipv6.sin6_family;
}

bool plain_http_reaches(const char *base_url)
{
    struct server server;
    return find_server(base_url, &server);
}

/* -1, with errno, if it fails. */
static int dial(const void *address, socklen_t len, int64_t timeout_ms)
{
    const struct sockaddr *to = address;
    const struct timeval limit = {timeout_ms / SECOND_MS, timeout_ms % SECOND_MS * 1000};
    CLEANUP(closep) int fd = socket(to->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) != 0 ||
        connect(fd, to, len) != 0)
        return -1;
    return TAKE_FD(fd);
}

static bool write_request(int fd, const struct server *server, const struct http_call *call,
                          struct error *err)
{
    CLEANUP(buf_wipe) struct buf text = buf_with_limit(call->json.len + 64 * KIB);
    buf_printf(&text, "%s %.*s%s HTTP/1.1\r\nHost: %.*s\r\nConnection: close\r\n",
               call->json.ptr ? "POST" : "GET", STR_ARG(server->prefix), call->path,
               STR_ARG(server->host));
    if (call->token)
        buf_printf(&text, "Authorization: Bearer %s\r\n", call->token);
    if (call->json.ptr)
        buf_printf(&text, "Content-Type: application/json\r\nContent-Length: %zu\r\n",
                   call->json.len);
    buf_add_text(&text, "\r\n");
    buf_add(&text, call->json);
    struct str bytes;
    return buf_finish(&text, &bytes, err) && io_write_all(fd, bytes, err);
}

struct reading {
    struct buf body;
    bool is_whole;
};

static int on_body(http_parser *parser, const char *bytes, size_t len)
{
    struct reading *reading = parser->data;
    buf_add(&reading->body, (struct str){bytes, len});
    return reading->body.state != BUF_OK;
}

static int on_end(http_parser *parser)
{
    ((struct reading *)parser->data)->is_whole = true;
    return 1; /* stops it */
}

static bool read_reply(struct arena *arena, int fd, struct http_reply *reply, struct error *err)
{
    static const http_parser_settings settings = {.on_body = on_body,
                                                  .on_message_complete = on_end};
    struct reading reading = {.body = buf_with_limit(REPLY_MAX_BYTES)};
    http_parser parser = {.data = &reading};
    http_parser_init(&parser, HTTP_RESPONSE);
    char bytes[16 * KIB];
    ssize_t got = 1;
    while (got > 0 && parser.http_errno == HPE_OK) {
        got = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof bytes));
        if (got >= 0)
            http_parser_execute(&parser, &settings, bytes, (size_t)got);
    }
    CLEANUP(buf_release) struct buf body = reading.body;
    if (got < 0)
        return errno == EAGAIN ? fail(err, ERR_RETRY, "it took too long")
                               : fail_errno(err, "cannot read");
    if (!reading.is_whole)
        return fail(err, ERR_RETRY, "what came is no whole HTTP reply");
    *reply = (struct http_reply){.status = parser.status_code};
    return arena_copy_buf(arena, &body, &reply->body, err);
}

bool plain_http_send(struct arena *arena, const struct http_call *call, struct http_reply *reply,
                     struct error *err)
{
    struct server server;
    REQUIRE(find_server(call->base_url, &server));
    if (call->token && !str_is_name(str_from(call->token), "+/=:_.-", KIB))
        return fail(err, ERR_INVALID, "the token has characters that it cannot have");
    CLEANUP(closep) int fd = -1;
    if (server.ipv4.sin_family)
        fd = dial(&server.ipv4, sizeof server.ipv4, call->timeout_ms);
    if (fd < 0 && server.ipv6.sin6_family)
        fd = dial(&server.ipv6, sizeof server.ipv6, call->timeout_ms);
    return ((fd >= 0 || fail_errno(err, "cannot connect")) &&
            write_request(fd, &server, call, err) && read_reply(arena, fd, reply, err)) ||
           fail(err, ERR_RETRY, "no answer from the warden at %s: %s", call->base_url, err->text);
}
