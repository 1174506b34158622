#include "executor/sandbox/microvm/mux.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define WINDOW_BYTES (128 * KIB)
#define CREDIT_BYTES (WINDOW_BYTES / 4)
/* With this much unsent we stop reading streams, and with this much the wire too. An end that heeds
 * mux_has_room() never gets to the second, so the two cannot wait for each other. */
#define BEHIND_BYTES (64 * KIB)
#define STALLED_BYTES (512 * KIB)

struct sender {
    enum { SENDER_IDLE, SENDER_READING, SENDER_ENDED } state;
    int fd;
    size_t credit;
};

struct receiver {
    enum { RECEIVER_IDLE, RECEIVER_OPEN, RECEIVER_ENDED } state;
    int fd; /* -1 while it drops what comes */
    bool is_cut_short;
    uint64_t most;
    size_t passed; /* and not yet credited */
    struct buf queue;
};

struct mux {
    struct wire wire;
    mux_frame_fn *on_frame;
    void *context;
    struct sender senders[STREAM_COUNT];
    struct receiver receivers[STREAM_COUNT];
    struct buf out;
    size_t in_len;
    char in[2 * FRAME_MAX_BYTES];
};

static void stop_blocking(int fd)
{
    if (fd >= 0)
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

bool mux_new(struct wire wire, mux_frame_fn *on_frame, void *context, struct mux **out,
             struct error *err)
{
    struct mux *mux = calloc(1, sizeof *mux);
    if (!mux)
        return fail(err, ERR_RETRY, "no memory for a link");
    mux->wire = wire;
    mux->on_frame = on_frame;
    mux->context = context;
    mux->out = buf_with_limit(MIB);
    for (size_t stream = 0; stream < STREAM_COUNT; stream++)
        mux->senders[stream].fd = mux->receivers[stream].fd = -1;
    stop_blocking(wire.in);
    stop_blocking(wire.out);
    *out = mux;
    return true;
}

void mux_free(struct mux *mux)
{
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        closep(&mux->senders[stream].fd);
        closep(&mux->receivers[stream].fd);
        buf_release(&mux->receivers[stream].queue);
    }
    buf_release(&mux->out);
    free(mux);
}

void mux_send_frame(struct mux *mux, enum frame_type type, size_t stream, struct str payload)
{
    REQUIRE(stream < STREAM_COUNT && payload.len <= FRAME_MAX_BYTES);
    const struct frame frame = {(uint16_t)type, (uint16_t)stream, (uint32_t)payload.len};
    buf_add(&mux->out, (struct str){(const char *)&frame, sizeof frame});
    buf_add(&mux->out, payload);
}

bool mux_has_room(const struct mux *mux)
{
    return mux->out.len < BEHIND_BYTES;
}

bool mux_is_idle(const struct mux *mux, size_t stream)
{
    return mux->senders[stream].state == SENDER_IDLE &&
           mux->receivers[stream].state == RECEIVER_IDLE;
}

/* Writes what the descriptor takes at once, and removes that. Returns what write() does. */
static ssize_t drain(struct buf *queue, int fd)
{
    const ssize_t len = write(fd, queue->ptr, queue->len);
    if (len > 0) {
        queue->len -= (size_t)len;
        memmove(queue->ptr, queue->ptr + len, queue->len);
    }
    return len;
}

static void end_sending(struct mux *mux, size_t stream)
{
    struct sender *sender = &mux->senders[stream];
    if (sender->state != SENDER_READING)
        return;
    closep(&sender->fd);
    *sender = (struct sender){.state = SENDER_ENDED, .fd = -1};
    mux_send_frame(mux, FRAME_END, stream, STR(""));
}

void mux_send_from(struct mux *mux, size_t stream, int fd)
{
    REQUIRE(mux->senders[stream].state == SENDER_IDLE);
    mux->senders[stream] = (struct sender){SENDER_READING, fd, WINDOW_BYTES};
    if (fd < 0)
        end_sending(mux, stream);
}

static void send_some(struct mux *mux, size_t stream)
{
    struct sender *sender = &mux->senders[stream];
    static _Thread_local char chunk[FRAME_DATA_BYTES];
    const ssize_t len = read(sender->fd, chunk, MIN(sizeof chunk, sender->credit));
    if (len > 0) {
        sender->credit -= (size_t)len;
        mux_send_frame(mux, FRAME_DATA, stream, (struct str){chunk, (size_t)len});
    } else if (len == 0 || (errno != EAGAIN && errno != EINTR)) {
        end_sending(mux, stream);
    }
}

static void close_receiver(struct receiver *receiver)
{
    shutdown(receiver->fd, SHUT_WR); /* a socket's other descriptor may stay open */
    closep(&receiver->fd);
    receiver->fd = -1;
    buf_release(&receiver->queue);
    receiver->queue = buf_with_limit(WINDOW_BYTES);
}

static void refuse_more(struct mux *mux, size_t stream)
{
    close_receiver(&mux->receivers[stream]);
    mux_send_frame(mux, FRAME_ENOUGH, stream, STR(""));
}

void mux_receive_into(struct mux *mux, size_t stream, int fd, uint64_t most)
{
    REQUIRE(mux->receivers[stream].state == RECEIVER_IDLE);
    mux->receivers[stream] = (struct receiver){
        .state = RECEIVER_OPEN, .fd = fd, .most = most, .queue = buf_with_limit(WINDOW_BYTES)};
    stop_blocking(fd);
    if (fd < 0)
        refuse_more(mux, stream);
}

void mux_connect(struct mux *mux, size_t stream, int socket)
{
    mux_receive_into(mux, stream, socket, UINT64_MAX);
    mux_send_from(mux, stream, fcntl(socket, F_DUPFD_CLOEXEC, 0));
}

static void pass_on(struct mux *mux, size_t stream)
{
    struct receiver *receiver = &mux->receivers[stream];
    if (receiver->queue.len) {
        const ssize_t len = drain(&receiver->queue, receiver->fd);
        if (len > 0)
            receiver->passed += (size_t)len;
        if ((len < 0 && errno != EAGAIN && errno != EINTR) ||
            (receiver->is_cut_short && receiver->queue.len))
            refuse_more(mux, stream);
    }
    for (; receiver->passed >= CREDIT_BYTES; receiver->passed -= CREDIT_BYTES)
        mux_send_frame(mux, FRAME_CREDIT, stream, STR(""));
    if (receiver->state == RECEIVER_ENDED && !receiver->queue.len) {
        close_receiver(receiver);
        receiver->state = RECEIVER_IDLE;
        mux_send_frame(mux, FRAME_DONE, stream, STR(""));
    }
}

void mux_cut_short(struct mux *mux, size_t stream)
{
    end_sending(mux, stream);
    mux->receivers[stream].is_cut_short = true;
    pass_on(mux, stream);
}

static bool take_data(struct mux *mux, size_t stream, struct str data)
{
    struct receiver *receiver = &mux->receivers[stream];
    if (receiver->state != RECEIVER_OPEN)
        return false;
    if (receiver->fd >= 0 && data.len > receiver->most)
        refuse_more(mux, stream);
    if (receiver->fd < 0)
        return true;
    receiver->most -= data.len;
    buf_add(&receiver->queue, data);
    if (receiver->queue.state != BUF_OK) /* beyond its window */
        return false;
    pass_on(mux, stream);
    return true;
}

/* False for one that is out of turn. */
static bool take_own_frame(struct mux *mux, struct frame frame, struct str payload)
{
    struct sender *sender = &mux->senders[frame.stream];
    struct receiver *receiver = &mux->receivers[frame.stream];
    switch (frame.type) {
    case FRAME_DATA:
        return take_data(mux, frame.stream, payload);
    case FRAME_END:
        if (receiver->state != RECEIVER_OPEN)
            return false;
        receiver->state = RECEIVER_ENDED;
        pass_on(mux, frame.stream);
        return true;
    case FRAME_CREDIT:
        sender->credit += CREDIT_BYTES;
        return sender->state != SENDER_IDLE && sender->credit <= WINDOW_BYTES;
    case FRAME_ENOUGH:
        end_sending(mux, frame.stream);
        return true;
    case FRAME_DONE:
        if (sender->state != SENDER_ENDED)
            return false;
        sender->state = SENDER_IDLE;
        return true;
    default:
        return false;
    }
}

static bool take_frames(struct mux *mux, struct error *err)
{
    struct str rest = {mux->in, mux->in_len};
    for (struct frame frame; rest.len >= sizeof frame && mux->out.len < STALLED_BYTES;) {
        memcpy(&frame, rest.ptr, sizeof frame);
        if (frame.len > FRAME_MAX_BYTES || frame.stream >= STREAM_COUNT)
            return fail(err, ERR_INVALID, "it sent a malformed frame");
        if (rest.len - sizeof frame < frame.len)
            break;
        const struct str payload = {rest.ptr + sizeof frame, frame.len};
        rest = str_skip(rest, sizeof frame + frame.len);
        if (frame.type < FRAME_DATA && !mux->on_frame(mux->context, frame, payload, err))
            return false;
        if (frame.type >= FRAME_DATA && !take_own_frame(mux, frame, payload))
            return fail(err, ERR_INVALID, "it sent a frame of type %u out of turn", frame.type);
    }
    if (rest.len && rest.len < mux->in_len)
        memmove(mux->in, rest.ptr, rest.len);
    mux->in_len = rest.len;
    return true;
}

static bool flush(struct mux *mux, struct error *err)
{
    if (mux->out.state != BUF_OK)
        return fail(err, ERR_RETRY, "no memory for a link");
    while (mux->out.len)
        if (drain(&mux->out, mux->wire.out) < 0)
            return errno == EAGAIN || errno == EINTR || fail(err, ERR_RETRY, "it has gone");
    return true;
}

static bool fill(struct mux *mux, struct error *err)
{
    if (mux->in_len == sizeof mux->in)
        return true;
    const ssize_t len = read(mux->wire.in, mux->in + mux->in_len, sizeof mux->in - mux->in_len);
    if (len > 0)
        mux->in_len += (size_t)len;
    return len > 0 || (len < 0 && (errno == EAGAIN || errno == EINTR)) ||
           fail(err, ERR_RETRY, "it has gone");
}

/* Only the descriptors that are waited for, since a guest pays dearly for a long list. */
struct waiting {
    struct pollfd events[MUX_MAX_EXTRA + 2 + 2 * STREAM_COUNT];
    uint16_t streams[MUX_MAX_EXTRA + 2 + 2 * STREAM_COUNT];
    size_t count;
};

static void wait_for(struct waiting *waiting, int fd, int events, size_t stream)
{
    waiting->streams[waiting->count] = (uint16_t)stream;
    waiting->events[waiting->count++] = (struct pollfd){fd, (short)events, 0};
}

bool mux_poll(struct mux *mux, struct pollfd *extra, size_t count, int timeout_ms,
              struct error *err)
{
    REQUIRE(count <= MUX_MAX_EXTRA);
    struct waiting waiting = {.count = 0};
    for (size_t i = 0; i < count; i++)
        wait_for(&waiting, extra[i].fd, extra[i].events, 0);
    const bool is_stalled = mux->out.len >= STALLED_BYTES;
    wait_for(&waiting, mux->wire.in, is_stalled ? 0 : POLLIN, 0);
    wait_for(&waiting, mux->out.len ? mux->wire.out : -1, POLLOUT, 0);
    for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
        const struct sender *sender = &mux->senders[stream];
        if (sender->state == SENDER_READING && sender->credit && mux_has_room(mux))
            wait_for(&waiting, sender->fd, POLLIN, stream);
        if (mux->receivers[stream].queue.len)
            wait_for(&waiting, mux->receivers[stream].fd, POLLOUT, stream);
    }
    if (poll(waiting.events, waiting.count, timeout_ms) < 0 && errno != EINTR)
        return fail_errno(err, "cannot wait");

    for (size_t i = 0; i < count; i++)
        extra[i].revents = waiting.events[i].revents;
    for (size_t i = count + 2; i < waiting.count; i++) {
        if (waiting.events[i].revents && waiting.events[i].events == POLLOUT)
            pass_on(mux, waiting.streams[i]);
        else if (waiting.events[i].revents && mux->out.len < STALLED_BYTES / 2)
            send_some(mux, waiting.streams[i]);
    }
    if (waiting.events[count].revents && !fill(mux, err))
        return false;
    /* Sending makes room to take frames, and taking them gives more to send. */
    for (bool was_stalled = true; was_stalled;) {
        if (!take_frames(mux, err))
            return false;
        was_stalled = mux->out.len >= STALLED_BYTES;
        if (!flush(mux, err))
            return false;
        was_stalled = was_stalled && mux->out.len < STALLED_BYTES;
    }
    return true;
}
