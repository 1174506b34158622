/* What hears a guest: the link and the share, against a peer that follows no rule. */
#include "tests/unit/unit.h"

#include "executor/sandbox/microvm/fuse_server.h"
#include "executor/sandbox/microvm/mux.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define BYTES_OF(value) ((struct str){(const char *)&(value), sizeof(value)})

static bool hear_nothing(void *context, struct frame frame, struct str payload, struct error *err)
{
    (void)context, (void)payload;
    return fail(err, ERR_INVALID, "unexpected frame %u", frame.type);
}

static struct mux *link_on(int wire)
{
    struct error err = {0};
    struct mux *link = NULL;
    EXPECT_OK(mux_new((struct wire){wire, wire}, hear_nothing, NULL, &link, &err));
    return link;
}

static int file_of(size_t size)
{
    const int fd = memfd_create("test", 0);
    for (uint32_t word = 0; word < size / sizeof word; word++)
        assert_int_equal(pwrite(fd, &word, sizeof word, word * (off_t)sizeof word), sizeof word);
    return fd;
}

static void turn_both(struct mux *a, struct mux *b, int turns)
{
    struct error err = {0};
    while (turns--) {
        EXPECT_OK(mux_poll(a, NULL, 0, 0, &err));
        EXPECT_OK(mux_poll(b, NULL, 0, 0, &err));
    }
}

TEST(a_stalled_lane_holds_up_no_other_and_loses_nothing)
{
    enum { SIZE = 400 * KIB };
    int wire[2], stalled[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, wire) | pipe2(stalled, O_NONBLOCK), 0);
    CLEANUP(mux_freep) struct mux *from = link_on(wire[0]), *to = link_on(wire[1]);
    CLEANUP(closep) const int copy = memfd_create("copy", 0), capped = memfd_create("capped", 0);
    mux_receive_into(to, STREAM_STDOUT, stalled[1], UINT64_MAX);
    mux_receive_into(to, STREAM_STDERR, dup(copy), UINT64_MAX);
    mux_receive_into(to, STREAM_WORK, dup(capped), SIZE / 2);
    for (size_t stream = STREAM_STDOUT; stream <= STREAM_WORK; stream++)
        mux_send_from(from, stream, file_of(SIZE));

    turn_both(from, to, 100);
    assert_true(mux_is_idle(from, STREAM_STDERR) && mux_is_idle(from, STREAM_WORK));
    assert_false(mux_is_idle(from, STREAM_STDOUT));
    assert_int_equal(lseek(copy, 0, SEEK_END), SIZE);
    assert_in_range(lseek(capped, 0, SEEK_END), 1, SIZE / 2);

    uint32_t count = 0, word = 0;
    for (ssize_t len; (len = read(stalled[0], &word, sizeof word));)
        if (len < 0)
            turn_both(from, to, 1);
        else
            assert_int_equal(word, count++);
    assert_int_equal(count, SIZE / sizeof word);
    close(wire[0]), close(wire[1]), close(stalled[0]);
}

TEST(a_frame_out_of_turn_ends_the_link)
{
    static const struct {
        const char *name;
        struct frame frame;
        int times;
        bool sound;
    } rows[] = {
        {"a window of data", {FRAME_DATA, STREAM_STDOUT, 64 * KIB}, 2, true},
        {"data beyond the window", {FRAME_DATA, STREAM_STDOUT, 64 * KIB}, 4, false},
        {"data for a closed lane", {FRAME_DATA, STREAM_WORK, 1}, 1, false},
        {"data against a lane's direction", {FRAME_DATA, STREAM_STDIN, 1}, 1, false},
        {"a lane that does not exist", {FRAME_ENOUGH, STREAM_COUNT, 0}, 1, false},
        {"a frame that is too long", {FRAME_DATA, STREAM_STDOUT, FRAME_MAX_BYTES + 1}, 1, false},
        {"an end", {FRAME_END, STREAM_STDOUT, 0}, 1, true},
        {"two ends", {FRAME_END, STREAM_STDOUT, 0}, 2, false},
        {"credit that was not earned", {FRAME_CREDIT, STREAM_STDIN, 0}, 1, false},
        {"done before the end", {FRAME_DONE, STREAM_STDIN, 0}, 1, false},
        {"an unknown type", {999, 0, 0}, 1, false},
    };
    static char payload[FRAME_MAX_BYTES + 1];
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        int wire[2], silent[2], unread[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, wire) | pipe(silent) | pipe(unread),
                         0);
        CLEANUP(mux_freep) struct mux *link = link_on(wire[0]);
        mux_send_from(link, STREAM_STDIN, silent[0]);
        mux_receive_into(link, STREAM_STDOUT, unread[1], UINT64_MAX);
        struct error err = {0};
        bool sound = true;
        for (int n = 0; n < rows[i].times && sound; n++) {
            send(wire[1], &rows[i].frame, sizeof rows[i].frame, 0);
            send(wire[1], payload, rows[i].frame.len, 0);
            sound = mux_poll(link, NULL, 0, 0, &err);
        }
        EXPECT(sound == rows[i].sound, "%s: %s", rows[i].name, err.text);
        close(wire[0]), close(wire[1]), close(silent[1]), close(unread[0]);
    }
}

TEST(event_out_of_range_is_refused)
{
    static const struct {
        struct event event;
        bool sound;
    } rows[] = {
        {{.kind = EVENT_ENDED, .limit = LIMIT_DISK, .has_work = 1}, true},
        {{.kind = 0}, false},
        {{.kind = EVENT_ENDED, .limit = LIMIT_TIME}, false},
        {{.kind = EVENT_ENDED, .limit = 200}, false},
        {{.kind = EVENT_REFUSED, .error_kind = 9}, false},
    };
    struct event event, endless = rows[0].event;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        EXPECT(protocol_parse_event(BYTES_OF(rows[i].event), &event) == rows[i].sound, "row %zu",
               i);
    assert_false(protocol_parse_event(str_skip(BYTES_OF(endless), 1), &event));
    memset(endless.text, 'x', sizeof endless.text);
    assert_false(protocol_parse_event(BYTES_OF(endless), &event));
}

/* Returns the errno. *first is the first number of the answer: a node, or an open file. */
static int ask(struct inode_table *nodes, uint32_t opcode, uint64_t node, struct str arguments,
               uint64_t *first)
{
    static char room[FRAME_MAX_BYTES];
    const struct fuse_in_header header = {.opcode = opcode, .nodeid = node};
    CLEANUP(buf_release) struct buf request = buf_with_limit(KIB);
    buf_add(&request, BYTES_OF(header));
    buf_add(&request, arguments);
    const struct str answer =
        fuse_server_answer(nodes, (struct str){request.ptr, request.len}, room);
    struct fuse_out_header out;
    memcpy(&out, answer.ptr, sizeof out);
    if (first)
        memcpy(first, answer.ptr + sizeof out, sizeof *first);
    return -out.error;
}

TEST(the_share_stays_in_its_folder_and_opens_only_plain_files)
{
    char home[] = "/tmp/warden-test-XXXXXX";
    assert_true(mkdtemp(home) && chdir(home) == 0 && mkdir("shared", 0700) == 0 &&
                mkdir("shared/folder", 0700) == 0 && mknod("canary", S_IFREG | 0600, 0) == 0 &&
                mknod("shared/folder/file", S_IFREG | 0600, 0) == 0 &&
                mkfifo("shared/fifo", 0600) == 0 && symlink("..", "shared/up") == 0);
    CLEANUP(closep) const int root = open("shared", O_PATH);
    struct inode_table *nodes = inode_table_new(root);
    uint64_t folder = 0, file = 0, up = 0, fifo = 0, opened = 0;
    assert_int_equal(ask(nodes, FUSE_LOOKUP, INODE_TABLE_ROOT, STR("folder\0"), &folder), 0);
    assert_int_equal(ask(nodes, FUSE_LOOKUP, folder, STR("file\0"), &file), 0);
    assert_int_equal(ask(nodes, FUSE_LOOKUP, INODE_TABLE_ROOT, STR("up\0"), &up), 0);
    assert_int_equal(ask(nodes, FUSE_LOOKUP, INODE_TABLE_ROOT, STR("fifo\0"), &fifo), 0);
    const struct fuse_open_in reading = {0};
    assert_int_equal(ask(nodes, FUSE_OPEN, file, BYTES_OF(reading), &opened), 0);

    const struct fuse_read_in some = {.fh = opened, .size = 9}, huge = {.fh = opened, .size = MIB},
                              not_its = {.fh = (uint64_t)root, .size = 9};
    const struct {
        const char *name;
        uint32_t opcode;
        uint64_t node;
        struct str arguments;
        int64_t want;
    } rows[] = {
        {"the parent", FUSE_LOOKUP, INODE_TABLE_ROOT, STR("..\0"), EINVAL},
        {"a path", FUSE_LOOKUP, INODE_TABLE_ROOT, STR("up/canary\0"), EINVAL},
        {"no name", FUSE_LOOKUP, INODE_TABLE_ROOT, STR("\0"), EINVAL},
        {"a name with no end", FUSE_UNLINK, INODE_TABLE_ROOT, STR("fifo"), EINVAL},
        {"through a link", FUSE_LOOKUP, up, STR("canary\0"), ENOTDIR},
        {"removing through a link", FUSE_UNLINK, up, STR("canary\0"), ENOTDIR},
        {"opening a link", FUSE_OPENDIR, up, BYTES_OF(reading), EINVAL},
        {"opening a FIFO", FUSE_OPEN, fifo, BYTES_OF(reading), EINVAL},
        {"an unknown node", FUSE_GETATTR, UINT64_MAX, STR(""), ESTALE},
        {"too few arguments", FUSE_OPEN, file, STR("x"), EINVAL},
        {"an unknown call", UINT32_MAX, file, STR(""), ENOSYS},
        {"a read", FUSE_READ, file, BYTES_OF(some), 0},
        {"a read beyond a frame", FUSE_READ, file, BYTES_OF(huge), EINVAL},
        {"a descriptor of ours", FUSE_READDIR, file, BYTES_OF(not_its), EBADF},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        const int got = ask(nodes, rows[i].opcode, rows[i].node, rows[i].arguments, NULL);
        EXPECT(got == rows[i].want, "%s: %s", rows[i].name, strerror(got));
    }

    /* A folder that has become a link is not followed, and an open file is still found. */
    assert_true(remove("shared/folder/file") == 0 && remove("shared/folder") == 0 &&
                symlink("..", "shared/folder") == 0);
    assert_int_equal(ask(nodes, FUSE_LOOKUP, folder, STR("canary\0"), NULL), ESTALE);
    assert_int_equal(ask(nodes, FUSE_GETATTR, file, STR(""), NULL), 0);
    assert_int_equal(ask(NULL, FUSE_GETATTR, file, STR(""), NULL), EIO);
    inode_table_free(nodes);
    const char *made[] = {"shared/folder", "shared/up", "shared/fifo", "shared", "canary", home};
    for (size_t i = 0; i < ARRAY_LEN(made); i++)
        assert_int_equal(remove(made[i]), 0);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_lane_holds_up_no_other_and_loses_nothing),
        cmocka_unit_test(a_frame_out_of_turn_ends_the_link),
        cmocka_unit_test(event_out_of_range_is_refused),
        cmocka_unit_test(the_share_stays_in_its_folder_and_opens_only_plain_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
