#include "warden/cli/cell/keyboard.h"

#include "common/clock.h"
#include "common/terminal_input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define QUEUE_BYTES (16 * MIB)
#define QUIT_KEY '\034'
/* No cell can ask this: see executor/filter/screen.h. */
#define ASK_STATUS "\033[5n"
#define STATUS_REPLY STR("\033[0n")
enum { REPLY_WAIT_MS = 1000, MOST_DRAIN_MS = 10000 };

bool keyboard_is_terminal(void)
{
    const pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
           (foreground < 0 || foreground == getpgrp());
}

static void queue_keys(struct keyboard *keyboard, const struct terminal_input *input)
{
    buf_add(&keyboard->queue, (struct str){(const char *)input, sizeof *input});
}

void keyboard_resize(struct keyboard *keyboard)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    if (keyboard->is_terminal)
        queue_keys(keyboard, &(struct terminal_input){.rows = size.ws_row, .columns = size.ws_col});
}

bool keyboard_open(struct keyboard *keyboard, bool is_terminal, int *theirs, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make the cell's input");
    *theirs = ends[0];
    *keyboard = (struct keyboard){ends[1], .queue = buf_with_limit(QUEUE_BYTES)};
    if (fcntl(keyboard->pipe, F_SETFL, O_NONBLOCK) < 0 ||
        (is_terminal && tcgetattr(STDIN_FILENO, &keyboard->before) < 0))
        return fail_errno(err, "cannot make the cell's input");
    struct termios raw = keyboard->before;
    cfmakeraw(&raw);
    if (is_terminal && tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) < 0)
        return fail_errno(err, "cannot set up the terminal");
    keyboard->is_terminal = is_terminal;
    keyboard_resize(keyboard);
    return true;
}

/* A terminal answers in order. So once it has answered us, nothing that the cell asked of it can
 * still arrive, at our question or at the shell. */
static void drain_replies(void)
{
    const int64_t deadline = clock_monotonic_ms() + MOST_DRAIN_MS;
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    size_t matched = 0;
    char byte = 0;
    if (write(STDOUT_FILENO, ASK_STATUS, sizeof ASK_STATUS - 1) < 0)
        return;
    while (matched < STATUS_REPLY.len && clock_monotonic_ms() < deadline &&
           poll(&input, 1, REPLY_WAIT_MS) > 0 && read(STDIN_FILENO, &byte, 1) == 1)
        matched = byte == STATUS_REPLY.ptr[matched] ? matched + 1 : byte == STATUS_REPLY.ptr[0];
}

void keyboard_close(struct keyboard *keyboard)
{
    if (keyboard->is_terminal) {
        drain_replies();
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &keyboard->before);
    }
    closep(&keyboard->pipe);
    buf_release(&keyboard->queue);
    *keyboard = KEYBOARD_NONE;
}

void keyboard_watch(const struct keyboard *keyboard, struct pollfd events[static 2])
{
    /* A terminal is read even while the cell is not reading, so that Ctrl-\ is seen. */
    const bool has_queue = keyboard->sent < keyboard->queue.len;
    const bool reads =
        !keyboard->has_ended && (keyboard->is_terminal || (keyboard->pipe >= 0 && !has_queue));
    events[0] = (struct pollfd){reads ? STDIN_FILENO : -1, POLLIN, 0};
    events[1] = (struct pollfd){has_queue ? keyboard->pipe : -1, POLLOUT, 0};
}

static bool read_some(struct keyboard *keyboard)
{
    struct terminal_input input = {0};
    char chunk[PIPE_BUF];
    const ssize_t len = keyboard->is_terminal ? read(STDIN_FILENO, input.bytes, sizeof input.bytes)
                                              : read(STDIN_FILENO, chunk, sizeof chunk);
    keyboard->has_ended = len == 0 || (len < 0 && errno != EINTR && errno != EAGAIN);
    if (len > 0 && !keyboard->is_terminal)
        buf_add(&keyboard->queue, (struct str){chunk, (size_t)len});
    if (len <= 0 || !keyboard->is_terminal)
        return true;
    input.len = (uint16_t)len;
    queue_keys(keyboard, &input);
    return !str_has((struct str){input.bytes, input.len}, QUIT_KEY);
}

bool keyboard_serve(struct keyboard *keyboard, const struct pollfd events[static 2])
{
    if (events[0].revents && !read_some(keyboard))
        return false;
    struct buf *queue = &keyboard->queue;
    const ssize_t written = events[1].revents ? write(keyboard->pipe, queue->ptr + keyboard->sent,
                                                      queue->len - keyboard->sent)
                                              : 0;
    keyboard->sent += written > 0 ? (size_t)written : 0;
    const bool is_unread = written < 0 && errno == EPIPE;
    if (keyboard->sent == queue->len) {
        buf_clear(queue);
        keyboard->sent = 0;
    }
    if (is_unread || (keyboard->has_ended && !queue->len))
        close(TAKE_FD(keyboard->pipe));
    return true;
}
