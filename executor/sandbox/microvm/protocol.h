/* protocol - what the three parts of the `microvm` level tell each other.
 *
 *     executor ◄── event ─ guest proxy ◄══ mux.h, to a machine ══► the guest's init ── the job
 *
 * The guest proxy is a job of the `container` level, with the real job's mounts, ports and limits.
 * It acts out there what the guest reports, so the executor sees an ordinary sandbox.
 *
 * Trust:   a guest is ours until it has its job, and hostile from then on. So is its guest proxy.
 */
#pragma once
#include "executor/sandbox/sandbox.h"

/* Inside the guest: our programs, the kernel's modules in the order of loading, and its seed. */
#define GUEST_FOLDER "/warden"
#define GUEST_PROGRAM "warden-guest"
#define GUEST_IN_RUNTIME "in-runtime" /* its argument where an OCI runtime has done the booting */
#define GUEST_MODULES \
    "virtio_ring.ko", "virtio.ko", "virtio_mmio.ko", "virtio_blk.ko", "virtio_console.ko", "fuse.ko"
#define GUEST_SEED "seed"
enum { GUEST_SEED_BYTES = 64 };

/* The job's mount at /x is at these folders' /x, first for the guest proxy and then for the guest.
 */
#define GUEST_PROXY_MOUNTS "/job/mounts"
#define GUEST_MOUNTS "/mnt"

/* The kind of the guest proxy's `run`, which lists the job's `ports` and says whether it
 * `leaves_files`. No action can ask for it. */
#define GUEST_PROXY_KIND "porter"

/* The descriptors that come with a CHANNEL_JOB on the guest proxy's standard input, where it also
 * writes each `struct event`. When that is shut, it has the job killed. */
enum guest_proxy_fd {
    GUEST_PROXY_WIRE,
    GUEST_PROXY_JOB_SPEC,
    GUEST_PROXY_SECRETS,
    GUEST_PROXY_ARCHIVE, /* if `value` is 1; then the job's standard input, if any */
};

enum mux_stream {
    /* to the guest */
    STREAM_JOB_SPEC, /* job_spec.h */
    STREAM_SECRETS,
    STREAM_ARCHIVE,
    STREAM_STDIN,
    /* from it */
    STREAM_STDOUT,
    STREAM_STDERR,
    STREAM_WORK, /* an archive, once the job has ended */
    /* both ways: one for each connection */
    STREAM_CONNECTIONS,
    STREAM_COUNT = STREAM_CONNECTIONS + 128,
};

enum frame_type {
    FRAME_READY = 1, /* the guest's first */
    FRAME_EVENT,     /* from the guest */
    FRAME_CONNECT,   /* from the guest, on the stream to use; one byte counts the egress ports */
    FRAME_FILES,     /* a FUSE request, or the answer to one */
    FRAME_KILL,      /* to the guest */
    /* mux.c's own */
    FRAME_DATA,
    FRAME_END,    /* no more data */
    FRAME_CREDIT, /* the receiver has passed on another quarter of a window */
    FRAME_ENOUGH, /* it drops whatever follows */
    FRAME_DONE,   /* it has passed on all up to the end, and the stream is free */
};

struct frame { /* in the machine's byte order; `len` bytes follow */
    uint16_t type, stream;
    uint32_t len;
};

#define FRAME_DATA_BYTES (64 * KIB)
#define FRAME_MAX_BYTES (FRAME_DATA_BYTES + 4 * KIB)

/* STARTED and later ENDED, or else REFUSED. */
enum event_kind { EVENT_STARTED = 1, EVENT_REFUSED, EVENT_ENDED };

struct event {
    uint8_t kind;
    uint8_t exit_code, limit, has_work; /* ENDED. The last: all of its /work has come back */
    uint8_t error_kind;                 /* REFUSED */
    char text[sizeof((struct error *)0)->text];
    struct denials denials; /* ENDED */
};

/* False unless the bytes are one `struct event` with every field in its range. */
MUST_CHECK bool protocol_parse_event(struct str bytes, struct event *out);
struct event protocol_refusal(const struct error *why);
