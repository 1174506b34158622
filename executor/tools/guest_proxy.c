/* guest_proxy - stands in for a guest's job inside a container, and is all that hears the guest.
 *
 * It prints what the job prints, opens the job's connections on its own loopback, serves its own
 * mounts to the guest, and at the end unpacks the job's files into its own /work. A guest that took
 * it over would have become a job of the `container` level, with the same permissions.
 */
#include "executor/archive/archive.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/fuse_server.h"
#include "executor/sandbox/microvm/mux.h"
#include "executor/tools/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { EXECUTOR_FD = STDIN_FILENO, KILLED = 128 + SIGKILL };

struct guest_proxy {
    struct mux *mux;
    struct inode_table *inodes; /* NULL without mounts */
    const struct json *ports;
    int work; /* the archive that comes back, or -1 */
    bool started, stopping;
    struct event last; /* zeroed until the guest has said it */
    char answer[FRAME_MAX_BYTES];
};

static void send_event(const struct event *event)
{
    send(EXECUTOR_FD, event, sizeof *event, MSG_NOSIGNAL); /* if that fails, we are being killed */
}

static int dial(int64_t port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CLEANUP(closep) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, (const struct sockaddr *)&address, sizeof address) < 0 &&
                   errno != EINPROGRESS))
        return -1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return TAKE_FD(fd);
}

static bool take_connection(struct guest_proxy *proxy, size_t stream, struct str payload)
{
    if (payload.len != 1 || stream < STREAM_CONNECTIONS || !mux_is_idle(proxy->mux, stream))
        return false;
    size_t index = 0;
    int64_t port = 0;
    JSON_EACH (item, proxy->ports)
        if (index++ == (uint8_t)payload.ptr[0] && str_to_int(item->text, &port))
            mux_connect(proxy->mux, stream, proxy->stopping ? -1 : dial(port));
    return port != 0;
}

static bool take_request(struct guest_proxy *proxy, struct str request)
{
    if (!proxy->inodes)
        return false;
    const struct str answer =
        fuse_server_answer(proxy->stopping ? NULL : proxy->inodes, request, proxy->answer);
    if (answer.len)
        mux_send_frame(proxy->mux, FRAME_FILES, 0, answer);
    return true;
}

static bool take_event(struct guest_proxy *proxy, struct str payload)
{
    struct event event;
    if (!protocol_parse_event(payload, &event) || proxy->last.kind ||
        proxy->started != (event.kind == EVENT_ENDED))
        return false;
    if (event.kind == EVENT_STARTED) {
        proxy->started = true;
        send_event(&event);
    } else {
        proxy->last = event;
    }
    return true;
}

static bool on_frame(void *context, struct frame frame, struct str payload, struct error *err)
{
    struct guest_proxy *proxy = context;
    const bool taken = frame.type == FRAME_FILES     ? take_request(proxy, payload)
                       : frame.type == FRAME_CONNECT ? take_connection(proxy, frame.stream, payload)
                       : frame.type == FRAME_EVENT   ? take_event(proxy, payload)
                                                     : false;
    return taken || fail(err, ERR_INVALID, "it sent a frame of type %u out of turn", frame.type);
}

static bool open_streams(struct guest_proxy *proxy, const struct sandbox_spec *spec,
                         struct error *err)
{
    struct channel_message job;
    if (!channel_expect(EXECUTOR_FD, CHANNEL_JOB, &job, err))
        return false;
    const struct wire wire = {job.fds[GUEST_PROXY_WIRE], job.fds[GUEST_PROXY_WIRE]};
    if (!mux_new(wire, on_frame, proxy, &proxy->mux, err))
        return false;
    struct mux *mux = proxy->mux;
    const size_t input = GUEST_PROXY_ARCHIVE + job.value;
    mux_send_from(mux, STREAM_JOB_SPEC, job.fds[GUEST_PROXY_JOB_SPEC]);
    mux_send_from(mux, STREAM_SECRETS, job.fds[GUEST_PROXY_SECRETS]);
    mux_send_from(mux, STREAM_ARCHIVE, job.value ? job.fds[GUEST_PROXY_ARCHIVE] : -1);
    mux_send_from(mux, STREAM_STDIN, input < job.fd_count ? job.fds[input] : -1);

    mux_receive_into(mux, STREAM_STDOUT, dup(STDOUT_FILENO), UINT64_MAX);
    mux_receive_into(mux, STREAM_STDERR, dup(STDERR_FILENO), UINT64_MAX);
    const uint64_t disk = (uint64_t)spec->disk;
    if (proxy->work >= 0) /* with room for a header and a name for each file */
        mux_receive_into(mux, STREAM_WORK, dup(proxy->work), disk + disk / 8 + MIB);
    return true;
}

static bool prepare(struct guest_proxy *proxy, const struct json *run,
                    const struct sandbox_spec *spec, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    umask(0); /* the guest has applied the job's */
    proxy->ports = json_get(run, "ports");
    if (json_get_bool(run, "leaves_files") && (proxy->work = memfd_create("work", 0)) < 0)
        return fail_errno(err, "cannot make room for the job's files");
    if (spec->mount_count) {
        const int root = open(GUEST_PROXY_MOUNTS, O_PATH | O_DIRECTORY);
        if (root < 0 || !(proxy->inodes = inode_table_new(root)))
            return fail_errno(err, "cannot serve the job's mounts");
    }
    return open_streams(proxy, spec, err);
}

/* From here on nothing passes but the job's files and what output the executor has room for. */
static void begin_stopping(struct guest_proxy *proxy)
{
    proxy->stopping = true;
    mux_send_frame(proxy->mux, FRAME_KILL, 0, STR(""));
    for (size_t stream = STREAM_STDIN; stream < STREAM_COUNT; stream++)
        mux_cut_short(proxy->mux, stream);
}

static bool supervise(struct guest_proxy *proxy, struct error *err)
{
    while (!proxy->last.kind) {
        struct pollfd executor = {proxy->stopping ? -1 : EXECUTOR_FD, POLLIN, 0};
        if (!mux_poll(proxy->mux, &executor, 1, -1, err))
            return false;
        if (executor.revents)
            begin_stopping(proxy);
    }
    return true;
}

static bool unpack_work(const struct guest_proxy *proxy)
{
    struct error ignored;
    CLEANUP(closep) const int folder = open(SANDBOX_WORK, O_PATH);
    return lseek(proxy->work, 0, SEEK_SET) == 0 && archive_unpack(proxy->work, folder, &ignored);
}

static int guest_proxy_run(const struct json *run, const struct sandbox_spec *spec)
{
    struct guest_proxy proxy = {.work = -1};
    struct error err = {0};
    if (!prepare(&proxy, run, spec, &err)) {
        proxy.last = protocol_refusal(&err);
    } else if (!supervise(&proxy, &err)) {
        dprintf(STDERR_FILENO, "warden: the virtual machine was given up: %s\n", err.text);
        return KILLED;
    }
    proxy.last.has_work = proxy.last.has_work && unpack_work(&proxy);
    send_event(&proxy.last);
    return proxy.last.kind == EVENT_ENDED ? proxy.last.exit_code : KILLED;
}

static bool guest_proxy_check(const struct json *run, const struct sandbox_spec *spec,
                              struct error *err)
{
    (void)run, (void)spec;
    return fail(err, ERR_INVALID, "this executor has no tool kind \"%s\"", GUEST_PROXY_KIND);
}

/* It starts no program, but has to be confined like a tool that does. */
const struct tool tool_guest_proxy = {
    .kind = GUEST_PROXY_KIND,
    .starts_programs = true,
    .check = guest_proxy_check,
    .run = guest_proxy_run,
};
