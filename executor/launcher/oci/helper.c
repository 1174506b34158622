#include "executor/launcher/oci/helper.h"

#include "common/clock.h"
#include "executor/launcher/oci/runtime.h"
#include "executor/sandbox/container/proc_usage.h"
#include "executor/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_CONNECTIONS = 128, SIDES = 2 * MAX_CONNECTIONS, COUNT_EVERY_MS = 250 };

/* One socket of a connection, and what was read from it for the other: sides[i ^ 1]. */
struct side {
    int fd;
    bool ended;
    size_t sent, len;
    char bytes[32 * KIB];
};

static struct side sides[SIDES];
static bool taken[MAX_CONNECTIONS];

static bool is_passing(void)
{
    return errno == EAGAIN || errno == EINTR;
}

/* When `to` takes no more, what it still has to say goes on the other way. */
static void carry(struct side *from, const struct side *to)
{
    if (!from->ended && !from->len) {
        const ssize_t len = recv(from->fd, from->bytes, sizeof from->bytes, MSG_DONTWAIT);
        from->len = len > 0 ? (size_t)len : 0;
        from->sent = 0;
        from->ended = len == 0 || (len < 0 && !is_passing());
        if (from->ended)
            shutdown(to->fd, SHUT_WR);
    }
    if (!from->len)
        return;
    const ssize_t sent =
        send(to->fd, from->bytes + from->sent, from->len, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent > 0) {
        from->sent += (size_t)sent;
        from->len -= (size_t)sent;
    } else if (!is_passing()) {
        from->len = 0;
        from->ended = true;
    }
}

static void tend(size_t connection)
{
    struct side *pair = &sides[2 * connection];
    carry(&pair[0], &pair[1]);
    carry(&pair[1], &pair[0]);
    if (!pair[0].ended || !pair[1].ended)
        return;
    close(pair[0].fd);
    close(pair[1].fd);
    taken[connection] = false;
}

static size_t find_free(void)
{
    size_t connection = 0;
    while (connection < MAX_CONNECTIONS && taken[connection])
        connection++;
    return connection;
}

static void admit(int channel, int listener, uint8_t port)
{
    const size_t connection = find_free();
    CLEANUP(closep) int inner = connection < MAX_CONNECTIONS ? accept(listener, NULL, NULL) : -1;
    struct channel_message answer;
    struct error ignored;
    if (inner < 0 || send(channel, &port, 1, MSG_NOSIGNAL) != 1 ||
        !channel_expect(channel, CHANNEL_READY, &answer, &ignored) || !answer.fd_count)
        return;
    setsockopt(inner, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct side *pair = &sides[2 * connection];
    pair[0].fd = TAKE_FD(inner);
    pair[1].fd = answer.fds[0];
    pair[0].ended = pair[1].ended = false;
    taken[connection] = true;
}

static struct pollfd awaited(size_t i)
{
    if (!taken[i / 2])
        return (struct pollfd){.fd = -1};
    const short events =
        (short)((sides[i].ended || sides[i].len ? 0 : POLLIN) | (sides[i ^ 1].len ? POLLOUT : 0));
    return (struct pollfd){events ? sides[i].fd : -1, events, 0};
}

static void answer_query(int channel, int dns)
{
    char room[DENIALS_QUERY_BYTES];
    const struct str query = denials_answer_dns(dns, room);
    if (query.len > 1)
        send(channel, query.ptr, query.len, MSG_NOSIGNAL);
}

static void take_turn(int channel, int dns, const struct channel_message *listeners)
{
    struct pollfd events[SIDES + SANDBOX_MAX_PORTS + 1];
    const size_t ports = find_free() < MAX_CONNECTIONS ? listeners->fd_count : 0;
    for (size_t i = 0; i < SIDES; i++)
        events[i] = awaited(i);
    for (size_t i = 0; i < ports; i++)
        events[SIDES + i] = (struct pollfd){listeners->fds[i], POLLIN, 0};
    events[SIDES + ports] = (struct pollfd){dns, POLLIN, 0};
    if (poll(events, SIDES + ports + 1, COUNT_EVERY_MS) <= 0)
        return;
    if (events[SIDES + ports].revents)
        answer_query(channel, dns);
    for (size_t i = 0; i < MAX_CONNECTIONS; i++)
        if (events[2 * i].revents || events[2 * i + 1].revents)
            tend(i);
    for (size_t i = 0; i < ports; i++)
        if (events[SIDES + i].revents)
            admit(channel, listeners->fds[i], (uint8_t)i);
}

bool helper_start(int channel, const struct channel_message *listeners, int64_t processes,
                  struct error *err)
{
    CLEANUP(closep) const int dns = denials_open_dns();
    const pid_t pid = fork();
    if (pid != 0)
        return pid > 0 || fail_errno(err, "cannot start the job's attendant");
    close(STDIN_FILENO);
    setsid(); /* a job may signal its whole group */
    const int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int64_t counted = clock_monotonic_ms();;) {
        take_turn(channel, dns, listeners);
        if (clock_monotonic_ms() - counted < COUNT_EVERY_MS)
            continue;
        if (proc_usage_take(proc).threads > processes)
            send(channel, &(uint8_t){RUNTIME_OVER_LIMIT}, 1, MSG_NOSIGNAL);
        counted = clock_monotonic_ms();
    }
}
