#include "executor/guest/job.h"

#include "common/clock.h"
#include "common/io.h"
#include "executor/archive/archive.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/microvm/job_spec.h"
#include "executor/sandbox/microvm/mux.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mount.h>
#include <time.h>
#include <unistd.h>

enum { CHECK_EVERY_MS = 50 };

struct guest {
    struct sandbox_pool *pool;
    struct mux *mux;
    struct arena arena;
    struct job_spec job_spec;
    int files[STREAM_STDIN]; /* what came with the job, by stream */
    int input, fuse, work;   /* the last: where the archive of /work is written */
    struct sandbox *sandbox;
    bool sets_clock, listening, must_kill;
    struct event event;
    char request[FRAME_MAX_BYTES];
};

static bool on_frame(void *context, struct frame frame, struct str payload, struct error *err)
{
    struct guest *guest = context;
    guest->must_kill |= frame.type == FRAME_KILL;
    /* ENOENT: whoever asked has given up. */
    return frame.type != FRAME_FILES || write(guest->fuse, payload.ptr, payload.len) >= 0 ||
           errno == ENOENT || fail_errno(err, "cannot answer for a mount");
}

static size_t free_stream(const struct guest *guest)
{
    size_t stream = STREAM_CONNECTIONS;
    while (stream < STREAM_COUNT && !mux_is_idle(guest->mux, stream))
        stream++;
    return stream;
}

static void admit(struct guest *guest, size_t listener)
{
    const size_t stream = free_stream(guest);
    const int fd = stream == STREAM_COUNT
                       ? -1
                       : accept4(guest->sandbox->listeners[listener], NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    mux_send_frame(guest->mux, FRAME_CONNECT, stream, (struct str){&(char){(char)listener}, 1});
    mux_connect(guest->mux, stream, fd);
}

/* Carries what there is to carry. *happened says whether `awaited` is readable. */
static bool poll_once(struct guest *guest, int awaited, int timeout_ms, bool *happened,
                      struct error *err)
{
    enum { AWAITED, FUSE, LISTENERS };
    struct pollfd events[MUX_MAX_EXTRA] = {
        [AWAITED] = {awaited, POLLIN, 0},
        [FUSE] = {mux_has_room(guest->mux) ? guest->fuse : -1, POLLIN, 0},
    };
    const size_t listeners =
        guest->listening && free_stream(guest) < STREAM_COUNT ? guest->sandbox->listener_count : 0;
    for (size_t i = 0; i < listeners; i++)
        events[LISTENERS + i] = (struct pollfd){guest->sandbox->listeners[i], POLLIN, 0};
    if (!mux_poll(guest->mux, events, LISTENERS + listeners, timeout_ms, err))
        return false;

    *happened = events[AWAITED].revents;
    const ssize_t len =
        events[FUSE].revents ? read(guest->fuse, guest->request, sizeof guest->request) : 0;
    if (len > 0)
        mux_send_frame(guest->mux, FRAME_FILES, 0, (struct str){guest->request, (size_t)len});
    for (size_t i = 0; i < listeners; i++)
        if (events[LISTENERS + i].revents)
            admit(guest, i);
    return true;
}

static bool await_streams(struct guest *guest, size_t first, size_t end, struct error *err)
{
    bool ignored;
    for (size_t stream = first; stream < end; stream++)
        while (!mux_is_idle(guest->mux, stream))
            if (!poll_once(guest, -1, -1, &ignored, err))
                return false;
    return true;
}

struct background {
    void (*step)(struct guest *guest);
    struct guest *guest;
    int done;
};

static void *run_step(void *argument)
{
    const struct background *background = argument;
    background->step(background->guest);
    eventfd_write(background->done, 1);
    return NULL;
}

/* For a step that may wait for a mount or a stream, which we have to serve meanwhile. */
static bool run_in_background(struct guest *guest, void (*step)(struct guest *guest),
                              struct error *err)
{
    static struct background background; /* the thread outlives a call that fails */
    CLEANUP(closep) const int done = eventfd(0, EFD_CLOEXEC);
    background = (struct background){step, guest, done};
    pthread_t thread;
    if (done < 0 || (errno = pthread_create(&thread, NULL, run_step, &background)))
        return fail_errno(err, "cannot start a thread");
    for (bool is_done = false; !is_done;)
        if (!poll_once(guest, done, -1, &is_done, err))
            return false;
    pthread_join(thread, NULL);
    return true;
}

static void send_event(struct guest *guest)
{
    mux_send_frame(guest->mux, FRAME_EVENT, 0,
                   (struct str){(const char *)&guest->event, sizeof guest->event});
}

static bool await_job(struct guest *guest, struct wire wire, struct error *err)
{
    int input[2];
    if (pipe2(input, O_CLOEXEC) < 0)
        return fail_errno(err, "cannot make a pipe");
    guest->input = input[0];
    const struct frame ready = {.type = FRAME_READY};
    if (!io_write_all(wire.out, (struct str){(const char *)&ready, sizeof ready}, err) ||
        !mux_new(wire, on_frame, guest, &guest->mux, err))
        return false;
    mux_receive_into(guest->mux, STREAM_STDIN, input[1], UINT64_MAX);
    for (size_t stream = 0; stream < STREAM_STDIN; stream++) {
        if (!channel_pack(STR(""), &guest->files[stream], err))
            return false;
        mux_receive_into(guest->mux, stream, fcntl(guest->files[stream], F_DUPFD_CLOEXEC, 0),
                         UINT64_MAX);
    }
    return await_streams(guest, 0, STREAM_STDIN, err);
}

/* The guest's kernel checks no permission there: the host's does, for the guest proxy. */
static bool mount_fuse(struct guest *guest, struct error *err)
{
    guest->fuse = open("/dev/fuse", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    char options[128];
    snprintf(options, sizeof options,
             "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,max_read=%zu", guest->fuse,
             FRAME_DATA_BYTES);
    return (guest->fuse >= 0 &&
            mount("host", GUEST_MOUNTS, "fuse", MS_NOSUID | MS_NODEV, options) == 0) ||
           fail_errno(err, "cannot reach the job's mounts");
}

static bool read_job(struct guest *guest, struct error *err)
{
    struct job_spec *job_spec = &guest->job_spec;
    if (!job_spec_unpack(guest->files[STREAM_JOB_SPEC], &guest->arena, job_spec, err) ||
        !channel_unpack(guest->files[STREAM_SECRETS], &guest->arena, &job_spec->job.secret_env,
                        err))
        return false;
    lseek(guest->files[STREAM_ARCHIVE], 0, SEEK_SET);
    job_spec->job.archive = job_spec->has_archive ? &guest->files[STREAM_ARCHIVE] : NULL;
    job_spec->job.input = job_spec->has_input ? &guest->input : NULL;
    const struct timespec now = {job_spec->now / SECOND_MS, job_spec->now % SECOND_MS * 1000000};
    if (guest->sets_clock && clock_settime(CLOCK_REALTIME, &now) < 0)
        return fail_errno(err, "cannot set the clock");
    return !job_spec->spec.mount_count || mount_fuse(guest, err);
}

static void start_step(struct guest *guest)
{
    struct error why = {0};
    guest->event = sandbox_container.start(guest->pool, &guest->job_spec.job, &guest->sandbox, &why)
                       ? (struct event){.kind = EVENT_STARTED}
                       : protocol_refusal(&why);
}

static void finish_step(struct guest *guest)
{
    struct event *event = &guest->event;
    event->kind = EVENT_ENDED;
    event->exit_code = (uint8_t)sandbox_container.finish(guest->sandbox);
    event->denials = guest->sandbox->denials;
    if (event->limit == LIMIT_NONE)
        event->limit = (uint8_t)sandbox_container.reached(guest->sandbox);
    if (guest->work < 0)
        return;
    struct error ignored;
    struct archive archive = {0};
    event->has_work = archive_begin(guest->work, guest->job_spec.spec.disk, &archive, &ignored) &&
                      archive_add_work(&archive, guest->sandbox->work, &ignored) &&
                      archive_finish(&archive, &ignored);
    if (archive.full && event->limit == LIMIT_NONE)
        event->limit = LIMIT_DISK;
    close(guest->work);
}

static bool supervise(struct guest *guest, struct error *err)
{
    struct sandbox *sandbox = guest->sandbox;
    mux_send_from(guest->mux, STREAM_STDOUT, TAKE_FD(sandbox->streams[0]));
    mux_send_from(guest->mux, STREAM_STDERR, TAKE_FD(sandbox->streams[1]));
    guest->listening = true;
    int64_t checked = clock_monotonic_ms();
    for (bool ended = false; !ended && !guest->must_kill && guest->event.limit == LIMIT_NONE;) {
        if (!poll_once(guest, sandbox->ended_fd, CHECK_EVERY_MS, &ended, err))
            return false;
        if (clock_monotonic_ms() - checked >= CHECK_EVERY_MS) {
            checked = clock_monotonic_ms();
            guest->event.limit = (uint8_t)sandbox_container.reached(sandbox);
        }
    }
    guest->listening = false;

    int ends[2] = {-1, -1};
    if (guest->job_spec.spec.leaves_files) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return fail_errno(err, "cannot make a pipe");
        mux_send_from(guest->mux, STREAM_WORK, ends[0]);
    }
    guest->work = ends[1];
    return run_in_background(guest, finish_step, err) &&
           await_streams(guest, STREAM_STDOUT, STREAM_CONNECTIONS, err);
}

static bool run_job(struct guest *guest, struct error *err)
{
    if (!read_job(guest, err)) {
        guest->event = protocol_refusal(err);
        return true;
    }
    if (!run_in_background(guest, start_step, err))
        return false;
    if (!guest->sandbox)
        return true;
    send_event(guest);
    close(guest->input);
    for (size_t stream = 0; stream < STREAM_STDIN; stream++)
        close(guest->files[stream]);
    return supervise(guest, err);
}

void job_serve(struct sandbox_pool *pool, struct wire wire, bool sets_clock, struct error *err)
{
    static struct guest guest;
    guest.pool = pool;
    guest.sets_clock = sets_clock;
    guest.arena = arena_with_limit(64 * MIB);
    guest.fuse = -1;
    if (!await_job(&guest, wire, err) || !run_job(&guest, err))
        return;
    send_event(&guest);
    for (bool ignored; poll_once(&guest, -1, -1, &ignored, err);)
        continue; /* until the host switches us off */
}
