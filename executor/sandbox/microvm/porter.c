#include "executor/sandbox/microvm/porter.h"

#include "executor/files/archive.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/link.h"
#include "executor/sandbox/microvm/share.h"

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

struct porter {
    struct link *link;
    struct nodes *nodes; /* NULL without mounts */
    const struct json *ports;
    int work; /* the archive that comes back, or -1 */
    bool started, stopping;
    struct news last; /* zeroed until the guest has said it */
    char answer[FRAME_MAX_BYTES];
};

static void tell(const struct news *news)
{
    send(EXECUTOR_FD, news, sizeof *news, MSG_NOSIGNAL); /* if that fails, we are being killed */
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

static bool take_connection(struct porter *porter, size_t lane, struct str payload)
{
    if (payload.len != 1 || lane < LANE_CONNECTIONS || !link_is_idle(porter->link, lane))
        return false;
    size_t index = 0;
    int64_t port = 0;
    JSON_EACH (item, porter->ports)
        if (index++ == (uint8_t)payload.ptr[0] && str_to_int(item->text, &port))
            link_connect(porter->link, lane, porter->stopping ? -1 : dial(port));
    return port != 0;
}

static bool take_request(struct porter *porter, struct str request)
{
    if (!porter->nodes)
        return false;
    const struct str answer =
        share_answer(porter->stopping ? NULL : porter->nodes, request, porter->answer);
    if (answer.len)
        link_say(porter->link, FRAME_FILES, 0, answer);
    return true;
}

static bool take_news(struct porter *porter, struct str payload)
{
    struct news news;
    if (!protocol_parse_news(payload, &news) || porter->last.kind ||
        porter->started != (news.kind == NEWS_ENDED))
        return false;
    if (news.kind == NEWS_STARTED) {
        porter->started = true;
        tell(&news);
    } else {
        porter->last = news;
    }
    return true;
}

static bool hear(void *context, struct frame frame, struct str payload, struct error *err)
{
    struct porter *porter = context;
    const bool taken = frame.type == FRAME_FILES     ? take_request(porter, payload)
                       : frame.type == FRAME_CONNECT ? take_connection(porter, frame.lane, payload)
                       : frame.type == FRAME_NEWS    ? take_news(porter, payload)
                                                     : false;
    return taken || fail(err, ERR_INVALID, "it sent a frame of type %u out of turn", frame.type);
}

static bool open_lanes(struct porter *porter, const struct grant *grant, struct error *err)
{
    struct channel_message job;
    if (!channel_expect(EXECUTOR_FD, CHANNEL_JOB, &job, err))
        return false;
    const struct wire wire = {job.fds[PORTER_WIRE], job.fds[PORTER_WIRE]};
    if (!link_new(wire, hear, porter, &porter->link, err))
        return false;
    struct link *link = porter->link;
    const size_t input = PORTER_ARCHIVES + job.value;
    link_send_from(link, LANE_ORDER, job.fds[PORTER_ORDER]);
    link_send_from(link, LANE_HANDED, job.fds[PORTER_HANDED]);
    for (size_t i = 0; i < SANDBOX_MAX_ARCHIVES; i++)
        link_send_from(link, LANE_ARCHIVES + i, i < job.value ? job.fds[PORTER_ARCHIVES + i] : -1);
    link_send_from(link, LANE_STDIN, input < job.fd_count ? job.fds[input] : -1);

    link_receive_into(link, LANE_STDOUT, dup(STDOUT_FILENO), UINT64_MAX);
    link_receive_into(link, LANE_STDERR, dup(STDERR_FILENO), UINT64_MAX);
    const uint64_t disk = (uint64_t)grant->disk;
    if (porter->work >= 0) /* with room for a header and a name for each file */
        link_receive_into(link, LANE_WORK, dup(porter->work), disk + disk / 8 + MIB);
    return true;
}

static bool prepare(struct porter *porter, const struct json *run, const struct grant *grant,
                    struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    umask(0); /* the guest has applied the job's */
    porter->ports = json_get(run, "ports");
    if (json_get_bool(run, "leaves_files") && (porter->work = memfd_create("work", 0)) < 0)
        return fail_errno(err, "cannot make room for the job's files");
    if (grant->mount_count) {
        const int root = open(PORTER_MOUNTS, O_PATH | O_DIRECTORY);
        if (root < 0 || !(porter->nodes = nodes_new(root)))
            return fail_errno(err, "cannot serve the job's mounts");
    }
    return open_lanes(porter, grant, err);
}

/* From here on nothing passes but the job's files and what output the executor has room for. */
static void begin_stopping(struct porter *porter)
{
    porter->stopping = true;
    link_say(porter->link, FRAME_KILL, 0, STR(""));
    for (size_t lane = LANE_STDIN; lane < LANE_COUNT; lane++)
        link_cut_short(porter->link, lane);
}

static bool attend(struct porter *porter, struct error *err)
{
    while (!porter->last.kind) {
        struct pollfd executor = {porter->stopping ? -1 : EXECUTOR_FD, POLLIN, 0};
        if (!link_turn(porter->link, &executor, 1, -1, err))
            return false;
        if (executor.revents)
            begin_stopping(porter);
    }
    return true;
}

static bool unpack_work(const struct porter *porter)
{
    struct error ignored;
    CLEANUP(closep) const int folder = open(SANDBOX_WORK, O_PATH);
    return lseek(porter->work, 0, SEEK_SET) == 0 && archive_unpack(porter->work, folder, &ignored);
}

static int porter_run(const struct json *run, const struct grant *grant)
{
    struct porter porter = {.work = -1};
    struct error err = {0};
    if (!prepare(&porter, run, grant, &err)) {
        porter.last = protocol_refusal(&err);
    } else if (!attend(&porter, &err)) {
        dprintf(STDERR_FILENO, "warden: the virtual machine was given up: %s\n", err.text);
        return KILLED;
    }
    porter.last.has_work = porter.last.has_work && unpack_work(&porter);
    tell(&porter.last);
    return porter.last.kind == NEWS_ENDED ? porter.last.exit_code : KILLED;
}

static bool porter_check(const struct json *run, const struct grant *grant, struct error *err)
{
    (void)run, (void)grant;
    return fail(err, ERR_INVALID, "this executor has no tool kind \"porter\"");
}

/* It starts no program, but has to be confined like a tool that does. */
const struct tool tool_porter = {
    .kind = "porter",
    .starts_programs = true,
    .check = porter_check,
    .run = porter_run,
};
