/* warden-guest - process 1 of a `microvm` guest. It gets ready, runs one job and is switched off.
 *
 * The job runs at the `container` level of the guest's own kernel, with every layer. The executor
 * packs this program into each guest's initrd, so it is linked statically.
 */
#include "common/options.h"
#include "executor/guest/boot.h"
#include "executor/guest/job.h"
#include "executor/guest/warmup.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (getpid() != 1) {
        fputs("warden-guest is started inside a virtual machine, not by hand\n", stderr);
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    const bool boots = argc != 2 || strcmp(argv[1], GUEST_IN_RUNTIME) != 0;
    /* One sandbox for the rehearsal, and one for the job. */
    const struct sandbox_options options = {.spares = 2, .is_for_one_job = true};
    struct sandbox_pool *pool = NULL;
    struct error err = {0};
    struct wire wire = {STDIN_FILENO, STDOUT_FILENO};
    if ((!boots || boot_system(&wire, &err)) && sandbox_container.open(&options, &pool, &err) &&
        warmup_run(pool, &err))
        job_serve(pool, wire, boots, &err);
    fprintf(stderr, "%s\n", err.text);
    if (!boots)
        return EXIT_NOT_DONE;
    tcdrain(STDERR_FILENO);
    return reboot(RB_AUTOBOOT); /* which ends QEMU */
}
