#include "executor/egress/relay.h"

#include "common/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* What one pass over both flows has found. */
struct round {
    bool moved, job_gone;
    short job_events, server_events;
};

static struct str unsent(const struct relay_flow *flow)
{
    return str_skip((struct str){flow->pending.ptr, flow->pending.len}, flow->sent);
}

static void note_sent(struct relay_flow *flow, size_t count)
{
    flow->sent += count;
    if (flow->sent == flow->pending.len) {
        buf_clear(&flow->pending);
        flow->sent = 0;
    }
}

static bool note_read(struct relay *relay, struct relay_flow *flow, const char *bytes,
                      ssize_t count, struct error *err)
{
    flow->ended = count <= 0;
    struct str ignored;
    return flow->filter(relay->context, (struct str){bytes, count > 0 ? (size_t)count : 0}, err) &&
           buf_finish(&flow->pending, &ignored, err);
}

static bool must_wait(ssize_t count, struct round *round, short *events, short event)
{
    const bool waits = count < 0 && errno == EAGAIN;
    if (waits)
        *events = (short)(*events | event);
    round->moved |= !waits;
    return waits;
}

static bool step_up(struct relay *relay, struct round *round, struct error *err)
{
    struct relay_flow *flow = &relay->up;
    const struct str waiting = unsent(flow);
    if (waiting.len) {
        /* A server that has stopped listening may still have answered, so go on without it. */
        const ssize_t count = upstream_write(relay->upstream, waiting);
        if (!must_wait(count, round, &round->server_events, POLLOUT))
            note_sent(flow, count < 0 ? waiting.len : (size_t)count);
        return true;
    }
    if (flow->ended)
        return true;
    char bytes[RELAY_READ_BYTES];
    const ssize_t count = read(relay->job, bytes, sizeof bytes);
    return must_wait(count, round, &round->job_events, POLLIN) ||
           note_read(relay, flow, bytes, count, err);
}

static bool step_down(struct relay *relay, struct round *round, struct error *err)
{
    struct relay_flow *flow = &relay->down;
    const struct str waiting = unsent(flow);
    if (waiting.len) {
        const ssize_t count = send(relay->job, waiting.ptr, waiting.len, MSG_NOSIGNAL);
        if (must_wait(count, round, &round->job_events, POLLOUT))
            return true;
        round->job_gone = count < 0;
        note_sent(flow, count < 0 ? waiting.len : (size_t)count);
        return true;
    }
    if (flow->ended)
        return true;
    char bytes[RELAY_READ_BYTES];
    const ssize_t count = upstream_read(relay->upstream, bytes, sizeof bytes);
    return must_wait(count, round, &round->server_events, POLLIN) ||
           note_read(relay, flow, bytes, count, err);
}

bool relay_run(struct relay *relay, struct error *err)
{
    while (!relay->down.ended || unsent(&relay->down).len) {
        struct round round = {0};
        if (!step_up(relay, &round, err) || !step_down(relay, &round, err))
            return false;
        /* A descriptor that we want nothing of is left out, or its hang-up would wake us. */
        struct pollfd events[] = {
            {relay->stop_fd, POLLIN, 0},
            {round.job_events ? relay->job : -1, round.job_events, 0},
            {round.server_events ? upstream_fd(relay->upstream) : -1, round.server_events, 0},
        };
        const int ready = poll(events, ARRAY_LEN(events), round.moved ? 0 : (int)relay->idle_ms);
        if (round.job_gone || events[0].revents)
            break;
        if (ready == 0 && !round.moved)
            return fail(err, ERR_RETRY, "nothing was sent for %s",
                        clock_format_span(relay->idle_ms).text);
    }
    return true;
}
