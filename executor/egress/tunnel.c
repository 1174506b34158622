#include "executor/egress/tunnel.h"

#include "common/clock.h"
#include "common/host.h"
#include "executor/egress/sni.h"

#include <strings.h>
#include <sys/socket.h>

#define HALF_CLOSED_MS MINUTE_MS /* for the server, once the job has closed its side */

struct tunnel {
    struct relay *relay;
    struct str host;
    struct buf held;
    bool open;
};

static bool names_target(const struct tunnel *tunnel, const char *name)
{
    struct str host = tunnel->host, given = str_from(name);
    if (str_take_byte(&host, '['))
        host.len--;
    if (str_ends(given, STR(".")))
        given.len--;
    return given.len == host.len && strncasecmp(given.ptr, host.ptr, host.len) == 0;
}

static bool judge(struct tunnel *tunnel, struct str held, struct error *err)
{
    char name[SNI_NAME_BYTES];
    const enum sni_verdict verdict = sni_read(held, name);
    if (verdict == SNI_INCOMPLETE)
        return true;
    if (verdict == SNI_MALFORMED)
        return fail(err, ERR_INVALID, "the TLS greeting is malformed");
    if (verdict == SNI_NAMED && !names_target(tunnel, name))
        return fail(err, ERR_INVALID, "the TLS name is %s, and has to be the tunnel's target",
                    name);
    if (verdict != SNI_NAMED && !host_is_address(tunnel->host))
        return fail(err, ERR_INVALID,
                    "a tunnel to a name has to start with TLS for that name (SNI)");
    tunnel->open = true;
    buf_add(&tunnel->relay->up.pending, held);
    return true;
}

static bool pass_up(void *context, struct str bytes, struct error *err)
{
    struct tunnel *tunnel = context;
    struct relay *relay = tunnel->relay;
    if (!bytes.len) {
        shutdown(upstream_fd(relay->upstream), SHUT_WR);
        relay->idle_ms = HALF_CLOSED_MS;
        return true;
    }
    buf_add(tunnel->open ? &relay->up.pending : &tunnel->held, bytes);
    struct str held;
    return tunnel->open || (buf_finish(&tunnel->held, &held, err) && judge(tunnel, held, err));
}

static bool pass_down(void *context, struct str bytes, struct error *err)
{
    (void)err;
    buf_add(&((struct tunnel *)context)->relay->down.pending, bytes);
    return true;
}

bool tunnel_run(struct relay *relay, struct str host, struct str early, struct error *err)
{
    struct tunnel tunnel = {relay, host, buf_with_limit(SNI_MAX_BYTES + RELAY_READ_BYTES), false};
    relay->context = &tunnel;
    relay->up.filter = pass_up;
    relay->down.filter = pass_down;
    const bool done = (!early.len || pass_up(&tunnel, early, err)) && relay_run(relay, err);
    buf_release(&tunnel.held);
    return done;
}
