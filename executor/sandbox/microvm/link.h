/* link - many streams, and messages between them, over the one channel between host and guest.
 *
 * A lane carries the bytes of a descriptor at one end to a descriptor at the other. Each has a
 * window of its own, so one whose reader stalls holds up no other.
 *
 * Trust:   the other end is hostile. It can make us hold one window for each lane that we opened,
 *          and 1 MiB more.
 * Errors:  any breach of the protocol fails link_turn(), and the link is then of no more use.
 * Memory:  the link owns the lanes' descriptors, but not the wire. The caller ignores SIGPIPE.
 */
#pragma once
#include "executor/sandbox/microvm/protocol.h"

#include <poll.h>

enum { LINK_MAX_EXTRA = SANDBOX_MAX_PORTS + 2 };

struct wire {
    int in, out; /* they may be the same */
};

struct link;
/* Is given each frame that is not link.c's own. Its lane is below LANE_COUNT. */
typedef bool link_hear(void *context, struct frame frame, struct str payload, struct error *err);

MUST_CHECK bool link_new(struct wire wire, link_hear *hear, void *context, struct link **out,
                         struct error *err);
void link_free(struct link *link);
DEFINE_CLEANUP(struct link *, link_free)

/* The lane must be idle in that direction. With -1, it is sent empty, or what comes is dropped. */
void link_send_from(struct link *link, size_t lane, int fd);
/* What comes beyond `most` bytes is dropped. */
void link_receive_into(struct link *link, size_t lane, int fd, uint64_t most);
/* Both, for a socket. */
void link_connect(struct link *link, size_t lane, int socket);
/* Stops reading for this lane, and drops whatever its descriptor does not take at once. */
void link_cut_short(struct link *link, size_t lane);
/* Whether it is unused, or all that it carried has been passed on, in both directions. */
bool link_is_idle(const struct link *link, size_t lane);

void link_say(struct link *link, enum frame_type type, size_t lane, struct str payload);
/* False while the other end is behind: say nothing then that can wait. */
bool link_has_room(const struct link *link);

/* Waits, as poll() does, for the link or one of `extra`, and moves what can be moved. */
MUST_CHECK bool link_turn(struct link *link, struct pollfd *extra, size_t count, int timeout_ms,
                          struct error *err);
