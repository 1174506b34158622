/* stdio - a line for each message, to and from a server in a sandbox. */
#include "common/clock.h"
#include "executor/mcp/rpc_client.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { CHECK_EVERY_MS = 20 };
#define CHUNK_BYTES (64 * KIB)

static void drop_front(struct buf *buf, size_t len)
{
    if (len) {
        memmove(buf->ptr, buf->ptr + len, buf->len - len);
        buf->len -= len;
    }
}

/* What follows the answer stays, for the next exchange to judge. No line ends before `from`. */
static bool take_lines(struct exchange *exchange, size_t from, struct error *err)
{
    struct buf *unread = &exchange->conversation->rpc->unread;
    size_t start = 0;
    for (const char *end; !rpc_client_is_answered(exchange) && from < unread->len &&
                          (end = memchr(unread->ptr + from, '\n', unread->len - from));
         start = from) {
        from = (size_t)(end - unread->ptr) + 1;
        const struct str line = str_trim((struct str){unread->ptr + start, from - start});
        if (line.len && !rpc_client_take(exchange, line, err))
            return false;
    }
    drop_front(unread, start);
    return true;
}

/* Sets event->fd to -1 at the end of the stream. */
static bool read_stream(struct exchange *exchange, struct pollfd *event, bool is_log,
                        struct error *err)
{
    struct conversation *conversation = exchange->conversation;
    struct buf *unread = &conversation->rpc->unread;
    char bytes[CHUNK_BYTES];
    const ssize_t len = TEMP_FAILURE_RETRY(read(event->fd, bytes, sizeof bytes));
    if (len == 0 || (len < 0 && errno != EAGAIN))
        event->fd = -1;
    if (len <= 0)
        return true;
    const struct str chunk = {bytes, (size_t)len};
    const size_t before = unread->len;
    if (!rpc_client_count(conversation, chunk.len, is_log ? 0 : before + chunk.len, err))
        return false;
    if (is_log) {
        capture_add(&conversation->job.report->streams[1], chunk);
        return true;
    }
    buf_add(unread, chunk);
    return (unread->state == BUF_OK ||
            fail(err, ERR_RETRY, "sent more than there is memory for")) &&
           take_lines(exchange, before, err);
}

/* A server that has closed its input shows that by ending, or by its silence. */
static void write_some(struct conversation *conversation)
{
    struct buf *unsent = &conversation->rpc->unsent;
    const ssize_t len = write(conversation->rpc->input, unsent->ptr, unsent->len);
    if (len > 0)
        conversation->delivered = true;
    if (len > 0 || (errno != EAGAIN && errno != EINTR))
        drop_front(unsent, len > 0 ? (size_t)len : unsent->len);
}

static bool check_limits(struct conversation *conversation, struct error *err)
{
    struct sandbox *sandbox = conversation->rpc->sandbox;
    struct report *report = conversation->job.report;
    if (clock_monotonic_ms() >= conversation->job.deadline) {
        report->limit = LIMIT_TIME;
        return fail(err, ERR_RETRY, "did not answer within %s",
                    clock_format_span(report->spec->time_ms).text);
    }
    report->limit = sandbox->level->reached(sandbox);
    return report->limit == LIMIT_NONE ||
           fail(err, ERR_RETRY, "reached the limit `%s` of its sandbox",
                report_limit_name(report->limit));
}

static bool await_answer(struct exchange *exchange, struct error *err)
{
    struct conversation *conversation = exchange->conversation;
    const struct rpc_client *rpc = conversation->rpc;
    enum { OUTPUT, LOG, INPUT, ENDED, STOP };
    struct pollfd events[] = {
        [OUTPUT] = {rpc->sandbox->streams[0], POLLIN, 0},
        [LOG] = {rpc->sandbox->streams[1], POLLIN, 0},
        [INPUT] = {-1, POLLOUT, 0},
        [ENDED] = {rpc->sandbox->ended_fd, POLLIN, 0},
        [STOP] = {conversation->job.stop_fd, POLLIN, 0},
    };
    for (int64_t checked = clock_monotonic_ms(); !rpc_client_is_answered(exchange);) {
        if (clock_monotonic_ms() - checked >= CHECK_EVERY_MS) {
            checked = clock_monotonic_ms();
            if (!check_limits(conversation, err))
                return false;
        }
        events[INPUT].fd = rpc->unsent.len ? rpc->input : -1;
        if (TEMP_FAILURE_RETRY(poll(events, ARRAY_LEN(events), CHECK_EVERY_MS)) < 0 ||
            events[STOP].revents) {
            conversation->job.report->stopped = true;
            return fail(err, ERR_RETRY, "had not answered when the job was stopped");
        }
        if (events[ENDED].revents && !events[OUTPUT].revents && !events[LOG].revents)
            return check_limits(conversation, err) &&
                   fail(err, ERR_RETRY, "ended without an answer");
        if (events[INPUT].revents)
            write_some(conversation);
        if ((events[LOG].revents && !read_stream(exchange, &events[LOG], true, err)) ||
            (events[OUTPUT].revents && !read_stream(exchange, &events[OUTPUT], false, err)))
            return false;
    }
    return true;
}

/* A message that needs no answer leaves with the request that is open, or with the next. */
static bool send_line(struct conversation *conversation, struct str message,
                      struct exchange *exchange, struct error *err)
{
    struct buf *unsent = &conversation->rpc->unsent;
    buf_add(unsent, message);
    buf_add_byte(unsent, '\n');
    if (unsent->state != BUF_OK)
        return fail(err, ERR_INVALID, "does not read what it is sent");
    return !exchange || (take_lines(exchange, 0, err) && await_answer(exchange, err));
}

const struct transport transport_stdio = {.send = send_line};
