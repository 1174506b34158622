#include "warden/authoring/progress.h"

#include "common/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define FULL "##############################"

enum { WIDTH = sizeof FULL - 1, SHOWN_FROM_STEP = 2000, REDRAW_MS = 100 };

struct progress progress_begin(const char *label)
{
    return (struct progress){.label = label, .is_wanted = isatty(STDERR_FILENO)};
}

void progress_step(struct progress *progress, int64_t done)
{
    if (!progress->is_wanted || ++progress->steps < SHOWN_FROM_STEP ||
        (progress->drawn_at > 0 && clock_monotonic_ms() - progress->drawn_at < REDRAW_MS))
        return;
    progress->drawn_at = clock_monotonic_ms();
    const int percent = done < progress->total ? (int)(done * 100 / progress->total) : 100;
    (void)fprintf(stderr, "\r%s [%-*.*s] %3d%%  %" PRId64 " requests", progress->label, WIDTH,
                  percent * WIDTH / 100, FULL, percent, progress->steps);
}

void progress_end(struct progress *progress)
{
    if (progress->drawn_at > 0)
        (void)fputs("\r\033[K", stderr);
    progress->drawn_at = 0;
}
