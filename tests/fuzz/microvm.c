/* Whatever a guest sends, the link and the share neither crash nor reach beyond their folder.
 *
 * The input is the wire's bytes. The shared folder is a temporary one, made anew for each input.
 */
#include "tests/fuzz/fuzz.h"

#include "executor/sandbox/microvm/link.h"
#include "executor/sandbox/microvm/share.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct host {
    struct link *link;
    struct nodes *nodes;
};

static bool hear(void *context, struct frame frame, struct str payload, struct error *err)
{
    static char room[FRAME_MAX_BYTES];
    struct host *host = context;
    struct news news;
    if (frame.type == FRAME_FILES)
        link_say(host->link, FRAME_FILES, 0, share_answer(host->nodes, payload, room));
    else if (frame.type == FRAME_CONNECT && link_is_idle(host->link, frame.lane))
        link_connect(host->link, frame.lane, open("/dev/null", O_RDWR));
    else if (!protocol_parse_news(payload, &news))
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
    struct host host = {.nodes = nodes_new(root)};
    REQUIRE(host.nodes && link_new((struct wire){wire[0], wire[0]}, hear, &host, &host.link, &err));
    link_receive_into(host.link, LANE_STDOUT, open("/dev/null", O_WRONLY), KIB);
    link_send_from(host.link, LANE_STDIN, -1);
    send(wire[1], input.ptr, input.len, MSG_DONTWAIT);
    for (int turn = 0; turn < 3 && link_turn(host.link, NULL, 0, 0, &err); turn++)
        continue;
    link_free(host.link);
    nodes_free(host.nodes);
    close(wire[0]);
    close(wire[1]);

    REQUIRE(fstatat(home, "c", &after, 0) == 0 && memcmp(&before, &after, sizeof before) == 0);
    REQUIRE(fuzz_empty_folder(AT_FDCWD, path) == 2 && rmdir(path) == 0);
}
