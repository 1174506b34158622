/* Whatever a guest sends, the link and the share neither crash nor reach beyond their folder.
 *
 * The input is the wire's bytes. The shared folder is a temporary one, made anew for each input.
 */
#include "tests/fuzz/fuzz.h"

#include "executor/sandbox/microvm/fuse_server.h"
#include "executor/sandbox/microvm/mux.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct host {
    struct mux *link;
    struct inode_table *nodes;
};

static bool hear(void *context, struct frame frame, struct str payload, struct error *err)
{
    static char room[FRAME_MAX_BYTES];
    struct host *host = context;
    struct event event;
    if (frame.type == FRAME_FILES)
        mux_send_frame(host->link, FRAME_FILES, 0, fuse_server_answer(host->nodes, payload, room));
    else if (frame.type == FRAME_CONNECT && mux_is_idle(host->link, frame.stream))
        mux_connect(host->link, frame.stream, open("/dev/null", O_RDWR));
    else if (!protocol_parse_event(payload, &event))
        return fail(err, ERR_INVALID, "out of turn");
    return true;
}

FUZZ_TARGET(microvm)
{
    (void)arena;
    char path[] = "/tmp/warden-fuzz-XXXXXX";
    int wire[2];
    signal(SIGPIPE, SIG_IGN);
    REQUIRE(mkdtemp(path) && socketpair(AF_UNIX, SOCK_STREAM, 0, wire) == 0);
    CLEANUP(closep) const int home = open(path, O_PATH);
    REQUIRE(mkdirat(home, "shared", 0700) == 0 && mknodat(home, "c", S_IFREG | 0600, 0) == 0 &&
            mknodat(home, "shared/f", S_IFREG | 0600, 0) == 0 &&
            symlinkat("..", home, "shared/u") == 0 && symlinkat("../c", home, "shared/c") == 0);
    CLEANUP(closep) const int root = openat(home, "shared", O_PATH);
    struct stat before, after;
    REQUIRE(fstatat(home, "c", &before, 0) == 0);

    struct error err = {0};
    struct host host = {.nodes = inode_table_new(root)};
    REQUIRE(host.nodes && mux_new((struct wire){wire[0], wire[0]}, hear, &host, &host.link, &err));
    mux_receive_into(host.link, STREAM_STDOUT, open("/dev/null", O_WRONLY), KIB);
    mux_send_from(host.link, STREAM_STDIN, -1);
    send(wire[1], input.ptr, input.len, MSG_DONTWAIT);
    for (int turn = 0; turn < 3 && mux_poll(host.link, NULL, 0, 0, &err); turn++)
        continue;
    mux_free(host.link);
    inode_table_free(host.nodes);
    close(wire[0]);
    close(wire[1]);

    REQUIRE(fstatat(home, "c", &after, 0) == 0 && memcmp(&before, &after, sizeof before) == 0);
    REQUIRE(fuzz_empty_folder(AT_FDCWD, path) == 2 && rmdir(path) == 0);
}
