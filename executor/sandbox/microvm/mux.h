/* mux - many streams, and messages between them, over the one channel between host and guest.
 *
 * A lane carries the bytes of a descriptor at one end to a descriptor at the other. Each has a
 * window of its own, so one whose reader stalls holds up no other.
 *
 * Trust:   the other end is hostile. It can make us hold one window for each lane that we opened,
 *          and 1 MiB more.
 * Errors:  any breach of the protocol fails mux_turn(), and the link is then of no more use.
 * Memory:  the link owns the lanes' descriptors, but not the wire. The caller ignores SIGPIPE.
 */
#pragma once
#include "executor/sandbox/microvm/protocol.h"

#include <poll.h>

enum { MUX_MAX_EXTRA = SANDBOX_MAX_PORTS + 2 };

struct wire {
    int in, out; /* they may be the same */
};

struct mux;
/* Is given each frame that is not mux.c's own. Its lane is below LANE_COUNT. */
typedef bool mux_hear(void *context, struct frame frame, struct str payload, struct error *err);

MUST_CHECK bool mux_new(struct wire wire, mux_hear *hear, void *context, struct mux **out,
                        struct error *err);
void mux_free(struct mux *link);
DEFINE_CLEANUP(struct mux *, mux_free)

/* The lane must be idle in that direction. With -1, it is sent empty, or what comes is dropped. */
void mux_send_from(struct mux *link, size_t lane, int fd);
/* What comes beyond `most` bytes is dropped. */
void mux_receive_into(struct mux *link, size_t lane, int fd, uint64_t most);
/* Both, for a socket. */
void mux_connect(struct mux *link, size_t lane, int socket);
/* Stops reading for this lane, and drops whatever its descriptor does not take at once. */
void mux_cut_short(struct mux *link, size_t lane);
/* Whether it is unused, or all that it carried has been passed on, in both directions. */
bool mux_is_idle(const struct mux *link, size_t lane);

void mux_say(struct mux *link, enum frame_type type, size_t lane, struct str payload);
/* False while the other end is behind: say nothing then that can wait. */
bool mux_has_room(const struct mux *link);

/* Waits, as poll() does, for the link or one of `extra`, and moves what can be moved. */
MUST_CHECK bool mux_turn(struct mux *link, struct pollfd *extra, size_t count, int timeout_ms,
                         struct error *err);
