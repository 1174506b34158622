/* warden-guest - process 1 of a `microvm` guest. It gets ready, runs one job and is switched off.
 *
 * The job runs at the `container` level of the guest's own kernel, with every layer. The executor
 * packs this program into each guest's initrd, so it is linked statically.
 */
#include "common/clock.h"
#include "common/options.h"
#include "executor/guest/boot.h"
#include "executor/guest/job.h"
#include "executor/sandbox/microvm/job_spec.h"
#include "executor/sandbox/sandbox.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

#define WARM_UP_RUN                                          \
    "{\"kind\":\"command\",\"steps\":[{\"when\":\"always\"," \
    "\"pipeline\":[{\"words\":[\"echo\",\"ready\"]}]}]}"

/* A job of our own, in another sandbox than the real one's. That then finds the code that starts it
 * read from the image and, under emulation, translated. */
static bool warm_up(struct sandbox_pool *pool, struct error *err)
{
    static const struct sandbox_spec spec = {.isolation = STR_INIT("container"),
                                             .time_ms = MINUTE_MS,
                                             .memory = 64 * MIB,
                                             .processes = 4,
                                             .disk = MIB,
                                             .output = KIB};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct sandbox_job job = {.spec = &spec, .own_run = STR(WARM_UP_RUN)};
    CLEANUP(closep) int packed = -1;
    struct job_spec job_spec;
    struct sandbox *sandbox = NULL;
    if (!job_spec_pack(&job, &packed, err) || !job_spec_unpack(packed, &arena, &job_spec, err) ||
        !sandbox_container.start(pool, &job_spec.job, &sandbox, err))
        return false;
    /* The host bounds the wait. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){sandbox->ended_fd, POLLIN, 0}, 1, -1));
    sandbox_container.finish(sandbox);
    sandbox_container.reached(sandbox);
    sandbox_container.destroy(sandbox);
    return true;
}

int main(int argc, char **argv)
{
    if (getpid() != 1) {
        fputs("warden-guest is started inside a virtual machine, not by hand\n", stderr);
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    const bool boots = argc != 2 || strcmp(argv[1], GUEST_IN_RUNTIME) != 0;
    /* One sandbox for warm_up(), and one for the job. */
    const struct sandbox_options options = {.spares = 2, .is_for_one_job = true};
    struct sandbox_pool *pool = NULL;
    struct error err = {0};
    struct wire wire = {STDIN_FILENO, STDOUT_FILENO};
    if ((!boots || boot_system(&wire, &err)) && sandbox_container.open(&options, &pool, &err) &&
        warm_up(pool, &err))
        job_serve(pool, wire, boots, &err);
    fprintf(stderr, "%s\n", err.text);
    if (!boots)
        return EXIT_NOT_DONE;
    tcdrain(STDERR_FILENO);
    return reboot(RB_AUTOBOOT); /* which ends QEMU */
}
