/* live - one stream of a job's output, filtered and passed on while the job runs.
 *
 * The filter holds text back until it has seen what follows. So it is flushed whenever the job
 * pauses at the end of a line. A screen cannot wait for that, and each piece of it is masked alone.
 *
 * Memory:  it must not be moved. live_end() releases it.
 * Errors:  none. What cannot be written or filtered is dropped, and `broken` is set.
 */
#pragma once
#include "executor/filter/filter.h"
#include "executor/filter/screen.h"

struct live {
    int fd, stop_fd;
    int64_t deadline; /* on the monotonic clock: a reader that stalls holds us up no longer */
    struct filter *filter;
    bool is_screen; /* of a job of the kind `terminal` */

    /* The rest starts zeroed. */
    struct screen screen;
    struct arena arena;
    struct filter_stream *stream; /* NULL until there is output */
    int64_t began_at, added_at;
    size_t held; /* of a line that has not ended */
    bool broken, unflushed;
    bool inside_line; /* the stream has the start of a very long one */
    char line[16 * KIB];
};

void live_add(struct live *live, struct str bytes);
/* To be called every few hundredths of a second. */
void live_tick(struct live *live);
void live_end(struct live *live);
