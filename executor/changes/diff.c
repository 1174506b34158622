#include "executor/changes/diff.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/spawn.h"
#include "executor/file_tool/diff_input.h"
#include "executor/system/await.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXT_BYTES (64 * MIB)
enum { DIFFERENT = 1, LONGEST_RUN_MS = 1000 };

static int64_t count_lines(struct str text)
{
    return (int64_t)str_count(text, STR("\n")) + (text.len && !str_ends(text, STR("\n")));
}

static bool starts_line(struct str text, size_t at)
{
    return at == 0 || text.ptr[at - 1] == '\n';
}

/* Takes off the lines that both start or end with, and returns how many they start with. */
static int64_t trim_same(struct str sides[static 2])
{
    const struct str a = sides[0], b = sides[1];
    size_t head = 0, tail = 0;
    while (head < MIN(a.len, b.len) && a.ptr[head] == b.ptr[head])
        head++;
    while (!starts_line(a, head) && !(head == a.len && head == b.len))
        head--;
    while (head + tail < MIN(a.len, b.len) && a.ptr[a.len - tail - 1] == b.ptr[b.len - tail - 1])
        tail++;
    while (tail && !(starts_line(a, a.len - tail) && starts_line(b, b.len - tail)))
        tail--;
    sides[0] = str_slice(a, head, a.len - tail);
    sides[1] = str_slice(b, head, b.len - tail);
    return count_lines(str_slice(a, 0, head));
}

static void add_one_hunk(struct buf *out, struct str before, struct str after)
{
    struct str sides[] = {before, after};
    const int64_t same = trim_same(sides);
    buf_add_text(out, "@@");
    for (size_t i = 0; i < 2; i++) {
        const int64_t lines = count_lines(sides[i]);
        buf_printf(out, " %c%" PRId64, "-+"[i], same + (lines > 0));
        if (lines != 1)
            buf_printf(out, ",%" PRId64, lines);
    }
    buf_add_text(out, " @@\n");
    for (size_t i = 0; i < 2; i++)
        for (struct str line; sides[i].len;) {
            const bool is_ended = str_cut(sides[i], '\n', &line, &sides[i]);
            buf_add_byte(out, "-+"[i]);
            buf_add(out, line);
            buf_add_text(out, is_ended ? "\n" : "\n\\ No newline at end of file\n");
        }
}

/* With a number that spawn_alone() does not hand out. */
static int raised(int fd)
{
    CLEANUP(closep) const int low = fd;
    return fcntl(low, F_DUPFD_CLOEXEC, 5);
}

static int file_of(struct str text)
{
    struct error ignored;
    CLEANUP(closep) int fd = raised(memfd_create("text", MFD_CLOEXEC));
    return fd >= 0 && io_write_all(fd, text, &ignored) ? TAKE_FD(fd) : -1;
}

/* False if it has not come to an end, for any reason. */
static bool run_diff(struct str before, struct str after, int64_t deadline, struct buf *out)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    CLEANUP(closep) const int ours = ends[0];
    CLEANUP(closep) int theirs = raised(ends[1]);
    CLEANUP(closep) const int old = file_of(before);
    CLEANUP(closep) const int new = file_of(after);
    char *const argv[] = {"diff", "-u", "/proc/self/fd/3", "/proc/self/fd/4", NULL};
    pid_t pid = 0;
    if (theirs < 0 || old < 0 || new < 0 ||
        spawn_alone("/usr/bin/diff", argv, (char *[]){NULL}, (int[]){-1, theirs, -1, old, new}, 5,
                    &pid))
        return false;
    close(TAKE_FD(theirs));
    char chunk[64 * KIB];
    ssize_t len = -1;
    for (int64_t left; (left = deadline - clock_monotonic_ms()) > 0 &&
                       await_readable(ours, (int)left) &&
                       (len = read(ours, chunk, sizeof chunk)) > 0;)
        buf_add(out, (struct str){chunk, (size_t)len});
    if (len != 0)
        kill(pid, SIGKILL);
    int status = 0;
    return waitpid(pid, &status, 0) == pid && len == 0 && WIFEXITED(status) &&
           WEXITSTATUS(status) == DIFFERENT;
}

/* Leaves `out` as it is if the texts are too much to be shown. */
static bool compare(struct arena *arena, struct filter *filter, const struct str sides[static 2],
                    struct buf texts[static 2], size_t room, int64_t deadline, struct diff *out,
                    struct error *err)
{
    CLEANUP(arena_release) struct arena marks = arena_with_limit(4 * TEXT_BYTES);
    CLEANUP(buf_release) struct buf output = buf_with_limit(2 * TEXT_BYTES);
    struct marked marked[2];
    struct str before, after, hunks;
    struct error ignored;
    if (!filter_mark(filter, &marks, sides[0], &marked[0], &ignored) ||
        !filter_mark(filter, &marks, sides[1], &marked[1], &ignored) ||
        !diff_input_write(&marks, marked, texts, &ignored) ||
        !buf_finish(&texts[0], &before, &ignored) || !buf_finish(&texts[1], &after, &ignored))
        return true;
    const bool has_marks = marked_has_marks(marked[0]) || marked_has_marks(marked[1]);
    if (str_equal(before, after)) { /* they differ only in what is masked */
        out->is_masked = has_marks;
        out->is_cut = false;
        return true;
    }
    if (!before.len || !after.len ||
        !run_diff(before, after, MIN(deadline, clock_monotonic_ms() + LONGEST_RUN_MS), &output)) {
        buf_clear(&output);
        add_one_hunk(&output, before, after);
    }
    if (!buf_finish(&output, &hunks, &ignored))
        return true;
    hunks = str_skip(hunks, str_find(hunks, STR("@@ -")));
    *out = (struct diff){
        .plus = (int64_t)str_count(hunks, STR("\n+")),
        .minus = (int64_t)str_count(hunks, STR("\n-")),
        .is_masked = has_marks && str_find(hunks, STR(FILTER_MASK)) < hunks.len,
        .is_cut = hunks.len > room,
    };
    return out->is_cut || arena_copy(arena, hunks, &out->hunks, err);
}

bool diff_make(struct arena *arena, struct filter *filter, const struct str sides[static 2],
               size_t room, int64_t deadline, struct diff *out, struct error *err)
{
    *out = (struct diff){.is_binary = str_has(sides[0], '\0') || str_has(sides[1], '\0')};
    if (out->is_binary || str_equal(sides[0], sides[1]))
        return true;
    struct str middles[] = {sides[0], sides[1]};
    trim_same(middles);
    *out = (struct diff){count_lines(middles[1]), count_lines(middles[0]), .is_cut = true};
    const bool is_exact = !middles[0].len || !middles[1].len;
    if (clock_monotonic_ms() >= deadline || (is_exact && middles[0].len + middles[1].len > room))
        return true;
    struct buf texts[] = {buf_with_limit(TEXT_BYTES), buf_with_limit(TEXT_BYTES)};
    const bool compared = compare(arena, filter, sides, texts, room, deadline, out, err);
    buf_release(&texts[0]);
    buf_release(&texts[1]);
    return compared;
}
