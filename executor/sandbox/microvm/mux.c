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
/* With this much unsent we stop reading lanes, and with this much the wire too. An end that heeds
 * mux_has_room() never gets to the second, so the two cannot wait for each other. */
#define BEHIND_BYTES (64 * KIB)
#define DEAF_BYTES (512 * KIB)

struct sender {
    enum { SENDER_IDLE, SENDER_READING, SENDER_ENDED } state;
    int fd;
    size_t credit;
};

struct receiver {
    enum { RECEIVER_IDLE, RECEIVER_OPEN, RECEIVER_ENDED } state;
    int fd; /* -1 while it drops what comes */
    bool impatient;
    uint64_t most;
    size_t passed; /* and not yet credited */
    struct buf queue;
};

struct mux {
    struct wire wire;
    mux_hear *hear;
    void *context;
    struct sender senders[LANE_COUNT];
    struct receiver receivers[LANE_COUNT];
    struct buf out;
    size_t in_len;
    char in[2 * FRAME_MAX_BYTES];
};

static void stop_blocking(int fd)
{
    if (fd >= 0)
        fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

bool mux_new(struct wire wire, mux_hear *hear, void *context, struct mux **out, struct error *err)
{
    struct mux *link = calloc(1, sizeof *link);
    if (!link)
        return fail(err, ERR_RETRY, "no memory for a link");
    link->wire = wire;
    link->hear = hear;
    link->context = context;
    link->out = buf_with_limit(MIB);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        link->senders[lane].fd = link->receivers[lane].fd = -1;
    stop_blocking(wire.in);
    stop_blocking(wire.out);
    *out = link;
    return true;
}

void mux_free(struct mux *link)
{
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        closep(&link->senders[lane].fd);
        closep(&link->receivers[lane].fd);
        buf_release(&link->receivers[lane].queue);
    }
    buf_release(&link->out);
    free(link);
}

void mux_say(struct mux *link, enum frame_type type, size_t lane, struct str payload)
{
    REQUIRE(lane < LANE_COUNT && payload.len <= FRAME_MAX_BYTES);
    const struct frame frame = {(uint16_t)type, (uint16_t)lane, (uint32_t)payload.len};
    buf_add(&link->out, (struct str){(const char *)&frame, sizeof frame});
    buf_add(&link->out, payload);
}

bool mux_has_room(const struct mux *link)
{
    return link->out.len < BEHIND_BYTES;
}

bool mux_is_idle(const struct mux *link, size_t lane)
{
    return link->senders[lane].state == SENDER_IDLE && link->receivers[lane].state == RECEIVER_IDLE;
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

static void end_sending(struct mux *link, size_t lane)
{
    struct sender *sender = &link->senders[lane];
    if (sender->state != SENDER_READING)
        return;
    closep(&sender->fd);
    *sender = (struct sender){.state = SENDER_ENDED, .fd = -1};
    mux_say(link, FRAME_END, lane, STR(""));
}

void mux_send_from(struct mux *link, size_t lane, int fd)
{
    REQUIRE(link->senders[lane].state == SENDER_IDLE);
    link->senders[lane] = (struct sender){SENDER_READING, fd, WINDOW_BYTES};
    if (fd < 0)
        end_sending(link, lane);
}

static void send_some(struct mux *link, size_t lane)
{
    struct sender *sender = &link->senders[lane];
    static _Thread_local char chunk[FRAME_DATA_BYTES];
    const ssize_t len = read(sender->fd, chunk, MIN(sizeof chunk, sender->credit));
    if (len > 0) {
        sender->credit -= (size_t)len;
        mux_say(link, FRAME_DATA, lane, (struct str){chunk, (size_t)len});
    } else if (len == 0 || (errno != EAGAIN && errno != EINTR)) {
        end_sending(link, lane);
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

static void refuse_more(struct mux *link, size_t lane)
{
    close_receiver(&link->receivers[lane]);
    mux_say(link, FRAME_ENOUGH, lane, STR(""));
}

void mux_receive_into(struct mux *link, size_t lane, int fd, uint64_t most)
{
    REQUIRE(link->receivers[lane].state == RECEIVER_IDLE);
    link->receivers[lane] = (struct receiver){
        .state = RECEIVER_OPEN, .fd = fd, .most = most, .queue = buf_with_limit(WINDOW_BYTES)};
    stop_blocking(fd);
    if (fd < 0)
        refuse_more(link, lane);
}

void mux_connect(struct mux *link, size_t lane, int socket)
{
    mux_receive_into(link, lane, socket, UINT64_MAX);
    mux_send_from(link, lane, fcntl(socket, F_DUPFD_CLOEXEC, 0));
}

static void pass_on(struct mux *link, size_t lane)
{
    struct receiver *receiver = &link->receivers[lane];
    if (receiver->queue.len) {
        const ssize_t len = drain(&receiver->queue, receiver->fd);
        if (len > 0)
            receiver->passed += (size_t)len;
        if ((len < 0 && errno != EAGAIN && errno != EINTR) ||
            (receiver->impatient && receiver->queue.len))
            refuse_more(link, lane);
    }
    for (; receiver->passed >= CREDIT_BYTES; receiver->passed -= CREDIT_BYTES)
        mux_say(link, FRAME_CREDIT, lane, STR(""));
    if (receiver->state == RECEIVER_ENDED && !receiver->queue.len) {
        close_receiver(receiver);
        receiver->state = RECEIVER_IDLE;
        mux_say(link, FRAME_DONE, lane, STR(""));
    }
}

void mux_cut_short(struct mux *link, size_t lane)
{
    end_sending(link, lane);
    link->receivers[lane].impatient = true;
    pass_on(link, lane);
}

static bool take_data(struct mux *link, size_t lane, struct str data)
{
    struct receiver *receiver = &link->receivers[lane];
    if (receiver->state != RECEIVER_OPEN)
        return false;
    if (receiver->fd >= 0 && data.len > receiver->most)
        refuse_more(link, lane);
    if (receiver->fd < 0)
        return true;
    receiver->most -= data.len;
    buf_add(&receiver->queue, data);
    if (receiver->queue.state != BUF_OK) /* beyond its window */
        return false;
    pass_on(link, lane);
    return true;
}

/* False for one that is out of turn. */
static bool take_own_frame(struct mux *link, struct frame frame, struct str payload)
{
    struct sender *sender = &link->senders[frame.lane];
    struct receiver *receiver = &link->receivers[frame.lane];
    switch (frame.type) {
    case FRAME_DATA:
        return take_data(link, frame.lane, payload);
    case FRAME_END:
        if (receiver->state != RECEIVER_OPEN)
            return false;
        receiver->state = RECEIVER_ENDED;
        pass_on(link, frame.lane);
        return true;
    case FRAME_CREDIT:
        sender->credit += CREDIT_BYTES;
        return sender->state != SENDER_IDLE && sender->credit <= WINDOW_BYTES;
    case FRAME_ENOUGH:
        end_sending(link, frame.lane);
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

static bool take_frames(struct mux *link, struct error *err)
{
    struct str rest = {link->in, link->in_len};
    for (struct frame frame; rest.len >= sizeof frame && link->out.len < DEAF_BYTES;) {
        memcpy(&frame, rest.ptr, sizeof frame);
        if (frame.len > FRAME_MAX_BYTES || frame.lane >= LANE_COUNT)
            return fail(err, ERR_INVALID, "it sent a malformed frame");
        if (rest.len - sizeof frame < frame.len)
            break;
        const struct str payload = {rest.ptr + sizeof frame, frame.len};
        rest = str_skip(rest, sizeof frame + frame.len);
        if (frame.type < FRAME_DATA && !link->hear(link->context, frame, payload, err))
            return false;
        if (frame.type >= FRAME_DATA && !take_own_frame(link, frame, payload))
            return fail(err, ERR_INVALID, "it sent a frame of type %u out of turn", frame.type);
    }
    if (rest.len && rest.len < link->in_len)
        memmove(link->in, rest.ptr, rest.len);
    link->in_len = rest.len;
    return true;
}

static bool flush(struct mux *link, struct error *err)
{
    if (link->out.state != BUF_OK)
        return fail(err, ERR_RETRY, "no memory for a link");
    while (link->out.len)
        if (drain(&link->out, link->wire.out) < 0)
            return errno == EAGAIN || errno == EINTR || fail(err, ERR_RETRY, "it has gone");
    return true;
}

static bool fill(struct mux *link, struct error *err)
{
    if (link->in_len == sizeof link->in)
        return true;
    const ssize_t len =
        read(link->wire.in, link->in + link->in_len, sizeof link->in - link->in_len);
    if (len > 0)
        link->in_len += (size_t)len;
    return len > 0 || (len < 0 && (errno == EAGAIN || errno == EINTR)) ||
           fail(err, ERR_RETRY, "it has gone");
}

/* Only the descriptors that are waited for, since a guest pays dearly for a long list. */
struct waiting {
    struct pollfd events[MUX_MAX_EXTRA + 2 + 2 * LANE_COUNT];
    uint16_t lanes[MUX_MAX_EXTRA + 2 + 2 * LANE_COUNT];
    size_t count;
};

static void wait_for(struct waiting *waiting, int fd, int events, size_t lane)
{
    waiting->lanes[waiting->count] = (uint16_t)lane;
    waiting->events[waiting->count++] = (struct pollfd){fd, (short)events, 0};
}

bool mux_turn(struct mux *link, struct pollfd *extra, size_t count, int timeout_ms,
              struct error *err)
{
    REQUIRE(count <= MUX_MAX_EXTRA);
    struct waiting waiting = {.count = 0};
    for (size_t i = 0; i < count; i++)
        wait_for(&waiting, extra[i].fd, extra[i].events, 0);
    const bool is_deaf = link->out.len >= DEAF_BYTES;
    wait_for(&waiting, link->wire.in, is_deaf ? 0 : POLLIN, 0);
    wait_for(&waiting, link->out.len ? link->wire.out : -1, POLLOUT, 0);
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        const struct sender *sender = &link->senders[lane];
        if (sender->state == SENDER_READING && sender->credit && mux_has_room(link))
            wait_for(&waiting, sender->fd, POLLIN, lane);
        if (link->receivers[lane].queue.len)
            wait_for(&waiting, link->receivers[lane].fd, POLLOUT, lane);
    }
    if (poll(waiting.events, waiting.count, timeout_ms) < 0 && errno != EINTR)
        return fail_errno(err, "cannot wait");

    for (size_t i = 0; i < count; i++)
        extra[i].revents = waiting.events[i].revents;
    for (size_t i = count + 2; i < waiting.count; i++) {
        if (waiting.events[i].revents && waiting.events[i].events == POLLOUT)
            pass_on(link, waiting.lanes[i]);
        else if (waiting.events[i].revents && link->out.len < DEAF_BYTES / 2)
            send_some(link, waiting.lanes[i]);
    }
    if (waiting.events[count].revents && !fill(link, err))
        return false;
    /* Sending makes room to take frames, and taking them gives more to send. */
    for (bool was_deaf = true; was_deaf;) {
        if (!take_frames(link, err))
            return false;
        was_deaf = link->out.len >= DEAF_BYTES;
        if (!flush(link, err))
            return false;
        was_deaf = was_deaf && link->out.len < DEAF_BYTES;
    }
    return true;
}
