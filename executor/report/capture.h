/* capture - one stream of a job's output, filtered: its head and its tail, in bounded memory.
 *
 * Trust:   the bytes are hostile. Only `raw` has not passed the filter.
 * Memory:  a capture ends with its arena, and must not be moved.
 */
#pragma once
#include "common/digest.h"
#include "executor/filter/filter.h"

struct capture {
    struct filter_stream *stream;
    char *bytes; /* the head, then a ring that holds the tail */
    struct buf
        *raw; /* the start of what was added. Its limit is the capacity, unless that is raised */
    size_t capacity;
    uint64_t total;         /* all that was added */
    uint64_t filtered;      /* all that the filter has made of it */
    bool is_hashed;         /* the caller may set this before the first byte */
    struct sha256_ctx hash; /* of all that was added, unfiltered */
};

MUST_CHECK bool capture_init(struct capture *capture, size_t capacity, struct filter *filter,
                             struct arena *arena, struct error *err);
void capture_add(struct capture *capture, struct str bytes);
/* For what the output depends on and does not show. */
void capture_hash(struct capture *capture, struct str bytes);
/* Ends the stream, and keeps nothing of it. */
void capture_discard(struct capture *capture);
/* The last `most` bytes or fewer of its whole lines so far, in `room`. *cut counts those before. */
struct str capture_peek(const struct capture *capture, size_t most, struct buf *room,
                        uint64_t *cut);
/* Ends the stream, and appends at most `room` bytes, and no more than the capacity: all of it, or
 * its head, a line that says how much was cut, and its tail. Returns the number of bytes cut. */
uint64_t capture_render(const struct capture *capture, size_t room, struct buf *out);
