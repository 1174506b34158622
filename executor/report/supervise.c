#include "executor/report/supervise.h"

#include "common/clock.h"
#include "executor/report/denied.h"
#include "executor/report/live.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

enum { CHECK_EVERY_MS = 20, TAIL_EVERY_MS = 300 };
/* Long output is cut. Output that goes this far beyond its limit is taken for endless. */
#define ENDLESS_BYTES (16 * MIB)

/* Returns what read() does. `live` is NULL, or has one for each stream. */
static ssize_t read_chunk(const struct sandbox *sandbox, size_t stream, struct live *live,
                          struct report *report)
{
    char chunk[64 * KIB];
    const ssize_t len = TEMP_FAILURE_RETRY(read(sandbox->streams[stream], chunk, sizeof chunk));
    if (len > 0)
        capture_add(&report->streams[stream], (struct str){chunk, (size_t)len});
    if (len > 0 && live)
        live_add(&live[stream], (struct str){chunk, (size_t)len});
    return len;
}

static bool printed_beyond(const struct report *report, uint64_t allowance)
{
    const uint64_t most = (uint64_t)report->spec->output + allowance;
    return report->streams[0].total > most || report->streams[1].total > most;
}

bool supervise_is_endless(const struct report *report)
{
    return printed_beyond(report, ENDLESS_BYTES);
}

static enum sandbox_limit await_end(struct sandbox *sandbox, int stop_fd, struct live *live,
                                    struct report *report)
{
    enum { ENDED = 2, STOP };
    struct pollfd events[] = {
        {sandbox->streams[0], POLLIN, 0},
        {sandbox->streams[1], POLLIN, 0},
        [ENDED] = {sandbox->ended_fd, POLLIN, 0},
        [STOP] = {stop_fd, POLLIN, 0},
    };
    int64_t now = clock_monotonic_ms(), checked = now, printed = now, tailed = now;
    const int64_t deadline = now + report->spec->time_ms - report->spent_ms;
    for (;;) {
        const int check_ms = MIN(sandbox->check_ms ?: CHECK_EVERY_MS, CHECK_EVERY_MS);
        const bool blind = poll(events, ARRAY_LEN(events), check_ms) < 0 && errno != EINTR;
        now = clock_monotonic_ms();
        for (size_t i = 0; i < 2; i++) {
            if (!events[i].revents)
                continue;
            printed = now;
            if (read_chunk(sandbox, i, live, report) == 0)
                events[i].fd = -1;
        }
        for (size_t i = 0; live && i < 2; i++)
            live_tick(&live[i]);
        const bool unheard =
            live && (live[0].broken || live[1].broken) && clock_monotonic_ms() < deadline;
        if (supervise_is_endless(report))
            return LIMIT_OUTPUT;
        report->stopped = !events[ENDED].revents && (events[STOP].revents || blind || unheard);
        if (events[ENDED].revents || report->stopped)
            return LIMIT_NONE;
        if (report->tail && now - tailed >= TAIL_EVERY_MS) {
            tail_update(report->tail, report->streams);
            tailed = clock_monotonic_ms();
        }
        /* Endless output that is slow meets the deadline first. */
        if (now >= deadline)
            return printed_beyond(report, 0) && now - printed < report->spec->time_ms / 10
                       ? LIMIT_OUTPUT
                       : LIMIT_TIME;
        if (now - checked >= check_ms) {
            checked = now;
            const enum sandbox_limit limit = sandbox->level->reached(sandbox);
            if (limit != LIMIT_NONE)
                return limit;
        }
    }
}

static void watch(struct sandbox *sandbox, int stop_fd, struct live *live, struct report *report)
{
    report->layers = sandbox->layers;
    report->limit = await_end(sandbox, stop_fd, live, report);
    report->exit_code = sandbox->level->finish(sandbox);
    if (report->exit_code)
        denied_describe(&sandbox->denials, sandbox->listener_count > 0, &report->denied);
    for (size_t i = 0; i < 2; i++)
        while (read_chunk(sandbox, i, live, report) > 0)
            continue;

    if (report->limit == LIMIT_NONE)
        report->limit = sandbox->level->reached(sandbox);
}

void supervise_job(struct sandbox *sandbox, int stop_fd, struct report *report)
{
    watch(sandbox, stop_fd, NULL, report);
}

void supervise_job_live(struct sandbox *sandbox, int stop_fd, bool is_terminal,
                        struct report *report)
{
    const int64_t past_deadline = clock_monotonic_ms() + report->spec->time_ms + SECOND_MS;
    struct live live[2];
    for (size_t i = 0; i < 2; i++)
        live[i] = (struct live){.fd = i ? STDERR_FILENO : STDOUT_FILENO,
                                .stop_fd = stop_fd,
                                .deadline = past_deadline,
                                .filter = report->filter,
                                .is_screen = is_terminal && i == 0};
    watch(sandbox, stop_fd, live, report);
    for (size_t i = 0; i < 2; i++)
        live_end(&live[i]);
}
