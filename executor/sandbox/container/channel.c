#include "executor/sandbox/container/channel.h"

#include "common/io.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct packet {
    enum channel_type type;
    unsigned value;
    struct error why;
};

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(int))];
};

bool channel_pair(int ends[2], struct error *err)
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ||
           fail_errno(err, "making a socket pair");
}

bool channel_send(int channel, const struct channel_message *message, struct error *err)
{
    struct packet packet = {.type = message->type, .value = message->value};
    struct iovec data = {&packet, sizeof packet};
    struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
    const size_t size = message->fd_count * sizeof(int);
    union rights rights = {.room = {0}};
    if (size) {
        rights.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), message->fds, size);
        header.msg_control = &rights;
        header.msg_controllen = CMSG_SPACE(size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(channel, &header, MSG_NOSIGNAL)) >= 0 ||
           fail_errno(err, "writing to the sandbox's launcher");
}

void channel_send_failure(int channel, const struct error *why)
{
    const struct packet packet = {.type = CHANNEL_FAILED, .why = *why};
    /* If this fails, the other end is gone and there is nobody to tell. */
    send(channel, &packet, sizeof packet, MSG_NOSIGNAL);
}

bool channel_expect(int channel, enum channel_type type, struct channel_message *out,
                    struct error *err)
{
    struct packet packet = {0};
    union rights rights = {.room = {0}};
    struct iovec data = {&packet, sizeof packet};
    struct msghdr header = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    *out = (struct channel_message){0};
    if (TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC)) != sizeof packet)
        return fail(err, ERR_RETRY, "the sandbox's launcher has gone");

    *out = (struct channel_message){.type = packet.type, .value = packet.value};
    if (CMSG_FIRSTHDR(&header)) {
        out->fd_count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        REQUIRE(out->fd_count <= CHANNEL_MAX_FDS);
        memcpy(out->fds, CMSG_DATA(&rights.header), out->fd_count * sizeof(int));
    }
    if (packet.type == type && !(header.msg_flags & MSG_CTRUNC))
        return true;

    channel_release(out);
    if (packet.type == type)
        return fail(err, ERR_RETRY, "too many open files");
    if (packet.type == CHANNEL_FAILED)
        return fail(err, packet.why.kind, "%.*s", (int)sizeof packet.why.text, packet.why.text);
    return fail(err, ERR_RETRY, "the sandbox ended early, with code %u", packet.value);
}

void channel_release(struct channel_message *message)
{
    while (message->fd_count)
        closep(&message->fds[--message->fd_count]);
}

bool channel_pack(struct str bytes, int *fd, struct error *err)
{
    CLEANUP(closep) int file = memfd_create("warden", MFD_CLOEXEC);
    if (file < 0)
        return fail_errno(err, "making a file in memory");
    if (!io_write_all(file, bytes, err))
        return false;
    *fd = TAKE_FD(file);
    return true;
}

bool channel_unpack(int fd, struct arena *arena, struct str *out, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(err, "reading a file in memory");
    const size_t size = (size_t)status.st_size;
    char *bytes = arena_alloc(arena, size + 1, 1, err);
    if (!bytes)
        return false;
    /* Not read(): other launchers share this file's offset. */
    if (pread(fd, bytes, size, 0) != status.st_size)
        return fail_errno(err, "reading a file in memory");
    *out = (struct str){bytes, size};
    return true;
}
