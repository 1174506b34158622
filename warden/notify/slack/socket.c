/* socket - Socket Mode: clicks come over a WebSocket that we open (libwebsockets).
 *
 * Trust:   nothing on it is signed. What makes it Slack's is the certificate, which is checked
 *          against the system's authorities and the host's name.
 */
#include "common/clock.h"
#include "common/host.h"
#include "common/log.h"
#include "common/outbound_proxy.h"
#include "common/program.h"
#include "common/urlencode.h"
#include "warden/notify/delivery.h"
#include "warden/notify/slack/api.h"
#include "warden/notify/slack/interaction.h"

#include <libwebsockets.h>
#include <sys/param.h>

#define ENVELOPE_BYTES MIB
enum { TICK_MS = 200, HELLO_WAIT_MS = 20000, ACK_BYTES = 256, MAX_PENDING_ACKS = 256 };

/* An envelope that waits for its acknowledgement. */
struct pending_ack {
    char id[ACK_BYTES / 2];
    struct interaction_ticket ticket;
};

/* One connection, with a libwebsockets context of its own. */
struct connection {
    const struct service *service;
    struct lws_context *context;
    struct lws *socket; /* from its first message until it closes */
    lws_sorted_usec_list_t tick;
    struct buf envelope;
    struct pending_ack pending_acks[MAX_PENDING_ACKS]; /* a ring */
    size_t queued, acked;                              /* how many so far */
    bool greeted, told_to_close, closed;
    struct error why;
};

static void connection_release(struct connection *conn)
{
    if (conn->context) {
        lws_sul_cancel(&conn->tick);
        lws_context_destroy(conn->context);
    }
    buf_release(&conn->envelope);
}

static bool take_envelope(struct connection *conn, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * ENVELOPE_BYTES);
    struct str text = {0};
    const struct json *envelope = NULL;
    if (!buf_finish(&conn->envelope, &text, err) ||
        !json_parse(&arena, text, JSON_MESSAGE_DEPTH, &envelope, err))
        return false;

    const struct str type = json_get_string(envelope, "type");
    if (str_is(type, "hello") && !conn->greeted) {
        conn->greeted = true;
        log_info("slack: Socket Mode is connected");
    }
    conn->told_to_close = conn->told_to_close || str_is(type, "disconnect");
    if (conn->queued - conn->acked == MAX_PENDING_ACKS)
        return fail(err, ERR_RETRY, "too many wait for their acknowledgement");
    struct pending_ack ack = {0};
    if (str_is(type, "interactive") &&
        !interaction_start(conn->service, json_get(envelope, "payload"), &ack.ticket, err))
        return false; /* unacknowledged, so that Slack tells the person */
    const struct str id = json_get_string(envelope, "envelope_id");
    if (str_is_name(id, "-_.:", sizeof ack.id - 1)) {
        snprintf(ack.id, sizeof ack.id, "%.*s", STR_ARG(id));
        conn->pending_acks[conn->queued++ % MAX_PENDING_ACKS] = ack;
    }
    return true;
}

static void on_bytes(struct connection *conn, struct lws *socket, struct str bytes)
{
    conn->socket = socket;
    buf_add(&conn->envelope, bytes);
    if (!lws_is_final_fragment(socket) || lws_remaining_packet_payload(socket))
        return;
    struct error err = {0};
    if (!take_envelope(conn, &err))
        log_warning("slack: passed over a message in Socket Mode: %s", err.text);
    buf_clear(&conn->envelope);
    lws_callback_on_writable(socket);
}

/* One write at a time is allowed. False to hang up. */
static bool on_writable(struct connection *conn, struct lws *socket)
{
    if (conn->acked == conn->queued)
        return !conn->told_to_close;
    const struct pending_ack *ack = &conn->pending_acks[conn->acked % MAX_PENDING_ACKS];
    if (!interaction_is_due(conn->service, ack->ticket))
        return true; /* on_tick() asks again */
    conn->acked++;
    char frame[LWS_PRE + ACK_BYTES];
    const int len = snprintf(frame + LWS_PRE, ACK_BYTES, "{\"envelope_id\":\"%s\"}", ack->id);
    lws_callback_on_writable(socket);
    return lws_write(socket, (unsigned char *)frame + LWS_PRE, (size_t)len, LWS_WRITE_TEXT) >= len;
}

static int on_event(struct lws *socket, enum lws_callback_reasons event, void *user, void *bytes,
                    size_t len)
{
    struct connection *conn = user;
    if (!conn)
        return 0;
    if (event == LWS_CALLBACK_CLIENT_RECEIVE)
        on_bytes(conn, socket, (struct str){bytes, len});
    if (event == LWS_CALLBACK_CLIENT_WRITEABLE && !on_writable(conn, socket))
        return -1;
    if (event == LWS_CALLBACK_CLIENT_CONNECTION_ERROR)
        error_set(&conn->why, ERR_RETRY, "cannot connect: %s", bytes ? (char *)bytes : "no reason");
    if (event == LWS_CALLBACK_CLIENT_CONNECTION_ERROR || event == LWS_CALLBACK_CLIENT_CLOSED) {
        conn->closed = true;
        conn->socket = NULL;
    }
    return 0;
}

/* lws_service() has no time-out of its own. */
static void on_tick(lws_sorted_usec_list_t *tick)
{
    struct connection *conn = lws_container_of(tick, struct connection, tick);
    if (conn->socket && conn->acked < conn->queued)
        lws_callback_on_writable(conn->socket);
    lws_cancel_service(conn->context);
    lws_sul_schedule(conn->context, 0, tick, on_tick, TICK_MS * LWS_US_PER_MS);
}

/* The URL holds a ticket, so no error repeats it. */
static bool read_address(struct arena *arena, const struct slack *slack, struct str url,
                         struct lws_client_connect_info *info, struct error *err)
{
    const bool secure = str_starts(url, STR("wss://"));
    const bool stand_in =
        str_starts(slack->api_url, STR("http://")) && str_starts(url, STR("ws://127.0.0.1:"));
    const struct str origin = url_origin(url);
    struct str host = {0}, path = {0};
    uint16_t port = 443;
    if (!(secure || stand_in) || !str_is_name(url, ":/-_.~%?=&+", 2 * KIB) ||
        !host_split_port(str_skip(origin, str_find(origin, STR("//")) + 2), &host, &port, err) ||
        !str_is_name(host, "-.", 253))
        return fail(err, ERR_INVALID, "apps.connections.open gave no wss:// address");
    if (!arena_copy(arena, host, &host, err) ||
        !arena_copy(arena, url.len > origin.len ? str_skip(url, origin.len) : STR("/"), &path, err))
        return false;
    info->address = info->host = host.ptr;
    info->port = port;
    info->path = path.ptr;
    info->ssl_connection = secure ? LCCSCF_USE_SSL : 0;
    return true;
}

/* In the form that libwebsockets takes. Empty keeps it from obeying $http_proxy. */
static bool describe_proxy(struct arena *arena, const char *host, struct str *out,
                           struct error *err)
{
    const struct outbound_proxy *proxy = outbound_proxy_for(str_from(host));
    *out = STR("");
    return !proxy || ((!proxy->user ||
                       arena_printf(arena, out, err, "%s:%s@", proxy->user, proxy->password)) &&
                      arena_printf(arena, out, err, "%s%s:%u", out->ptr, proxy->host, proxy->port));
}

static bool open_connection(struct connection *conn, struct arena *arena, struct str url,
                            struct error *err)
{
    static const struct lws_protocols protocols[] = {{.name = "slack", .callback = on_event}, {0}};
    /* Pings find a connection that has died without a word. */
    static const lws_retry_bo_t idling = {.secs_since_valid_ping = 20,
                                          .secs_since_valid_hangup = 35};
    struct lws_client_connect_info call = {.local_protocol_name = protocols[0].name,
                                           .alpn = "http/1.1",
                                           .retry_and_idle_policy = &idling,
                                           .userdata = conn};
    struct str proxy = {0};
    if (!read_address(arena, conn->service->slack, url, &call, err) ||
        !describe_proxy(arena, call.host, &proxy, err))
        return false;
    const struct lws_context_creation_info settings = {
        .port = CONTEXT_PORT_NO_LISTEN,
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT,
        .http_proxy_address = proxy.ptr,
        .fd_limit_per_thread = 8,
    };
    if (!(call.context = conn->context = lws_create_context(&settings)))
        return fail(err, ERR_RETRY, "libwebsockets did not start");
    on_tick(&conn->tick);
    conn->closed = !lws_client_connect_via_info(&call) || conn->closed;
    return true;
}

/* True if Slack greeted us before the connection ended. */
static bool listen_once(const struct service *service, int64_t *retry_after_ms, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(64 * MIB);
    const struct slack *slack = service->slack;
    const struct slack_call call =
        slack_call_api(&arena, slack, "apps.connections.open", slack->app_token, STR("{}"));
    *retry_after_ms = call.retry_after_ms;
    if (call.outcome != CALL_DONE)
        return fail(err, call.why.kind, "%s", call.why.text);

    CLEANUP(connection_release)
    struct connection conn = {
        .service = service,
        .envelope = buf_with_limit(ENVELOPE_BYTES),
        .why = {ERR_RETRY, "no greeting; is Socket Mode on in the app's settings?"}};
    if (!open_connection(&conn, &arena, json_get_string(call.answer, "url"), err))
        return false;
    const int64_t deadline = clock_monotonic_ms() + HELLO_WAIT_MS;
    while (!conn.closed && !program_stopping() && (conn.greeted || clock_monotonic_ms() < deadline))
        if (lws_service(conn.context, 0) < 0)
            break;
    *err = conn.why;
    return conn.greeted;
}

bool slack_socket_run(const struct service *service, struct error *err)
{
    if (!service->slack || service->slack->app_token.len == 0)
        return true;
    lws_set_log_level(0, NULL); /* it would write the ticket to standard error */
    struct error logged = {0};
    for (int64_t failures = 0, pause_ms = 0; program_pause(pause_ms);) {
        const int64_t start = clock_monotonic_ms();
        if (listen_once(service, &pause_ms, err)) {
            logged = (struct error){0};
            failures = 0;
            pause_ms = MAX(start + SECOND_MS - clock_monotonic_ms(), 0);
            continue;
        }
        if (!program_stopping() && !str_is(str_from(logged.text), err->text))
            log_warning("slack: Socket Mode: %s; trying again", err->text);
        logged = *err;
        pause_ms = MAX(pause_ms, delivery_backoff_ms(failures));
        failures++;
    }
    return true;
}
