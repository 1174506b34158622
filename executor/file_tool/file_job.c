#include "executor/file_tool/file_job.h"

#include "common/clock.h"
#include "executor/file_tool/change.h"
#include "executor/file_tool/diff_input.h"
#include "executor/filter/scrub.h"
#include "executor/report/supervise.h"
#include "executor/tools/file_ipc.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

struct job {
    struct arena *arena;
    const struct json *run;
    const struct sandbox *sandbox;
    int input, stop_fd;
    int64_t deadline;
    struct report *report;

    struct file_ipc_header header;
    struct str bytes;
    struct file_ipc_command command;
    struct str texts[2];
    bool hides_values; /* in a diff */
};

/* False if the job has ended or has to. */
static bool await_pipe(const struct job *job, int fd, short event)
{
    struct pollfd events[] = {
        {fd, event, 0}, {job->sandbox->ended_fd, POLLIN, 0}, {job->stop_fd, POLLIN, 0}};
    const int64_t left = job->deadline - clock_monotonic_ms();
    return left > 0 &&
           (poll(events, ARRAY_LEN(events), (int)MIN(left, SECOND_MS)) >= 0 || errno == EINTR) &&
           !events[1].revents && !events[2].revents;
}

static bool transfer(const struct job *job, short event, void *bytes, size_t len)
{
    const int fd = event == POLLIN ? job->sandbox->streams[0] : job->input;
    for (size_t done = 0; done < len;) {
        char *rest = (char *)bytes + done;
        const ssize_t moved =
            event == POLLIN ? read(fd, rest, len - done) : write(fd, rest, len - done);
        if (moved > 0)
            done += (size_t)moved;
        else if (moved == 0 || (errno != EAGAIN && errno != EINTR) || !await_pipe(job, fd, event))
            return false;
    }
    return true;
}

static bool receive_file(struct job *job)
{
    struct error ignored;
    const struct file_ipc_header *header = &job->header;
    if (!transfer(job, POLLIN, &job->header, sizeof job->header) || header->from < 0 ||
        (uint64_t)header->len > FILE_IPC_BYTES)
        return false;
    char *bytes = arena_alloc(job->arena, (size_t)header->len + 1, 1, &ignored);
    job->bytes = (struct str){bytes, (size_t)header->len};
    return bytes && transfer(job, POLLIN, bytes, job->bytes.len);
}

static bool send_command(struct job *job)
{
    for (size_t i = 0; i < 2; i++)
        job->command.lens[i] = (int64_t)job->texts[i].len;
    return transfer(job, POLLOUT, &job->command, sizeof job->command) &&
           transfer(job, POLLOUT, (char *)job->texts[0].ptr, job->texts[0].len) &&
           transfer(job, POLLOUT, (char *)job->texts[1].ptr, job->texts[1].len);
}

/* The filter does not count what it removes, so a margin full of that shows it too little. */
static bool is_thin(struct str margin)
{
    CLEANUP(buf_wipe) struct buf text = buf_with_limit(4 * FILE_IPC_MARGIN);
    return margin.len >= FILE_IPC_MARGIN && !scrub_is_plain(margin) &&
           scrub_whole(str_slice(margin, 0, FILE_IPC_MARGIN), &text) &&
           text.len < FILE_IPC_MARGIN / 16;
}

static bool answer_read(struct job *job, struct error *err)
{
    const struct file_ipc_range range = file_ipc_range_of(job->run);
    const int64_t offset = MIN(range.offset, job->header.size);
    const size_t start = (size_t)(offset - job->header.from);
    if (is_thin(str_slice(job->bytes, 0, start)) ||
        is_thin(str_skip(job->bytes, start + (size_t)range.length)))
        return fail(err, ERR_INVALID,
                    "the range lies beside so many control characters that it cannot be checked "
                    "for secrets");
    struct excerpt *excerpt = ARENA_NEW(job->arena, struct excerpt, 1, err);
    struct marked all;
    if (!excerpt || !filter_mark(job->report->filter, job->arena, job->bytes, &all, err))
        return false;
    *excerpt = (struct excerpt){
        .rest = marked_slice(all, start, SIZE_MAX),
        .offset = offset,
        .size = job->header.size,
        .length = (size_t)range.length,
        .is_base64 = str_is(json_get_string(job->run, "encoding"), "base64"),
    };
    job->report->excerpt = excerpt;
    capture_hash(&job->report->streams[0], marked_slice(excerpt->rest, 0, excerpt->length).bytes);
    job->command.kind = FILE_IPC_SUCCEED;
    return true;
}

static bool say(struct job *job, const char *phrase)
{
    capture_add(&job->report->streams[0], json_get_string(job->run, "path"));
    capture_add(&job->report->streams[0], str_from(phrase));
    job->command.kind = FILE_IPC_SUCCEED;
    return true;
}

/* Of files that cannot be shown line by line. */
static bool summarise(struct job *job, const struct change *change, const char *sort)
{
    const char *path = json_get_string(job->run, "path").ptr;
    CLEANUP(buf_release) struct buf text = buf_with_limit(64 * KIB);
    buf_printf(&text, "%s files %s and %s differ\n", sort, change->size < 0 ? "/dev/null" : path,
               change->deletes ? "/dev/null" : path);
    capture_add(&job->report->streams[0], (struct str){text.ptr, text.len});
    job->command.kind = change->size < 0 ? FILE_IPC_SUCCEED : FILE_IPC_DIGEST;
    return true;
}

static bool answer_diff(struct job *job, const struct change *change, struct buf texts[static 2],
                        struct error *err)
{
    struct str after;
    if (change->size < 0 && !change->text.len)
        return say(job, change->deletes ? " does not exist, so the delete would fail.\n"
                                        : " would be made, and be empty.\n");
    if (change->size == 0 && change->deletes)
        return say(job, " is empty, and would be deleted.\n");
    if (change->size > (int64_t)change->old.len)
        return summarise(job, change, "Large");
    if (!change_apply(job->arena, change, &after, err))
        return false;
    if (str_equal(change->old, after))
        return say(job, " would stay as it is.\n");
    if (str_has(change->old, '\0') || str_has(after, '\0'))
        return summarise(job, change, "Binary");

    struct marked sides[2];
    if (!filter_mark(job->report->filter, job->arena, change->old, &sides[0], err) ||
        !filter_mark(job->report->filter, job->arena, after, &sides[1], err) ||
        !diff_input_write(job->arena, sides, texts, err))
        return false;
    if (texts[0].state != BUF_OK || texts[1].state != BUF_OK)
        return summarise(job, change, "Large");
    job->hides_values = marked_has_marks(sides[0]) || marked_has_marks(sides[1]);
    if (!change->is_edit) /* which leaves what is masked as it is */
        capture_hash(&job->report->streams[0], change->old);
    job->command.kind = FILE_IPC_COMPARE;
    return buf_finish(&texts[0], &job->texts[0], err) && buf_finish(&texts[1], &job->texts[1], err);
}

static bool answer(struct job *job, struct buf texts[static 2], struct error *err)
{
    const struct str action = json_get_string(job->run, "action");
    if (str_is(action, "read"))
        return answer_read(job, err);
    struct change change = {.size = job->header.size, .old = job->bytes};
    if (!change_plan(job->arena, job->report->filter, job->run, job->report->streams[0].capacity,
                     &change, err))
        return false;
    if (str_is(action, "diff"))
        return answer_diff(job, &change, texts, err);
    job->command =
        (struct file_ipc_command){FILE_IPC_REPLACE, .from = change.from, .to = change.to};
    job->texts[0] = change.text;
    return true;
}

/* As the job itself would. */
static void complain(const struct job *job, const struct error *why)
{
    const struct str verb = json_get(job->run, "old")       ? STR("edit")
                            : json_get(job->run, "content") ? STR("write")
                                                            : json_get_string(job->run, "action");
    CLEANUP(buf_release) struct buf text = buf_with_limit(64 * KIB);
    buf_printf(&text, "Cannot %s %s: %s.\n", verb.ptr, json_get_string(job->run, "path").ptr,
               why->text);
    capture_add(&job->report->streams[1], (struct str){text.ptr, text.len});
}

static uint64_t count_masks(const struct capture *capture)
{
    CLEANUP(buf_release) struct buf text = buf_with_limit(capture->capacity + 1);
    capture_render(capture, capture->capacity, &text);
    return str_count((struct str){text.ptr, text.len}, STR(FILTER_MASK));
}

void file_job_supervise(struct arena *arena, const struct json *run, struct sandbox *sandbox,
                        int input, int stop_fd, struct report *report)
{
    const int64_t began_at = clock_monotonic_ms();
    struct job job = {arena,   run,
                      sandbox, input,
                      stop_fd, began_at + report->spec->time_ms,
                      report,  .command.kind = FILE_IPC_FAIL};
    struct buf texts[2] = {buf_with_limit(FILE_IPC_BYTES), buf_with_limit(FILE_IPC_BYTES)};
    struct error why = {0};
    const bool received = fcntl(input, F_SETFL, O_NONBLOCK) == 0 && receive_file(&job);
    if (received && !answer(&job, texts, &why)) {
        job.command.kind = FILE_IPC_FAIL;
        complain(&job, &why);
    }
    send_command(&job);
    buf_release(&texts[0]);
    buf_release(&texts[1]);

    report->spent_ms = clock_monotonic_ms() - began_at;
    supervise_job(sandbox, stop_fd, report);
    if (!received) /* what is left of the file may start inside a secret */
        capture_discard(&report->streams[0]);
    if (job.hides_values)
        report->masked_before = count_masks(&report->streams[0]);
}
