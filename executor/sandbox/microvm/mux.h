/* mux - many streams, and messages between them, over the one channel between host and guest.
 *
 * A stream carries the bytes of a descriptor at one end to a descriptor at the other. Each has a
 * window of its own, so one whose reader stalls holds up no other.
 *
 * Trust:   the other end is hostile. It can make us hold one window for each stream that we opened,
 *          and 1 MiB more.
 * Errors:  any breach of the protocol fails mux_poll(), and the mux is then of no more use.
 * Memory:  the mux owns the streams' descriptors, but not the wire. The caller ignores SIGPIPE.
 */
#pragma once
#include "executor/sandbox/microvm/protocol.h"

#include <poll.h>

enum { MUX_MAX_EXTRA = SANDBOX_MAX_PORTS + 2 };

struct wire {
    int in, out; /* they may be the same */
};

struct mux;
/* Is given each frame that is not mux.c's own. Its stream is below STREAM_COUNT. */
typedef bool mux_frame_fn(void *context, struct frame frame, struct str payload, struct error *err);

MUST_CHECK bool mux_new(struct wire wire, mux_frame_fn *on_frame, void *context, struct mux **out,
                        struct error *err);
void mux_free(struct mux *mux);
DEFINE_CLEANUP(struct mux *, mux_free)

/* The stream must be idle in that direction. With -1, it is sent empty, or its input dropped. */
void mux_send_from(struct mux *mux, size_t stream, int fd);
/* What comes beyond `most` bytes is dropped. */
void mux_receive_into(struct mux *mux, size_t stream, int fd, uint64_t most);
/* Both, for a socket. */
void mux_connect(struct mux *mux, size_t stream, int socket);
/* Stops reading for this stream, and drops whatever its descriptor does not take at once. */
void mux_cut_short(struct mux *mux, size_t stream);
/* Whether it is unused, or all that it carried has been passed on, in both directions. */
bool mux_is_idle(const struct mux *mux, size_t stream);

void mux_send_frame(struct mux *mux, enum frame_type type, size_t stream, struct str payload);
/* False while the other end is behind: say nothing then that can wait. */
bool mux_has_room(const struct mux *mux);

/* Waits, as poll() does, for the mux or one of `extra`, and moves what can be moved. */
MUST_CHECK bool mux_poll(struct mux *mux, struct pollfd *extra, size_t count, int timeout_ms,
                         struct error *err);
