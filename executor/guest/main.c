/* warden-guest - process 1 of a `microvm` guest. It gets ready, runs one job and is switched off.
 *
 * The job runs at the `container` level of the guest's own kernel, with every layer. The executor
 * packs this program into each guest's initrd, so it is linked statically.
 */
#include "common/options.h"
#include "executor/guest/boot.h"
#include "executor/guest/job.h"

#include <signal.h>
#include <stdio.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

int main(void)
{
    if (getpid() != 1) {
        fputs("warden-guest is started inside a virtual machine, not by hand\n", stderr);
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    const struct sandbox_options options = {.spares = 1, .is_for_one_job = true};
    struct sandbox_pool *pool = NULL;
    struct error err = {0};
    int wire = -1;
    if (boot_system(&wire, &err) && sandbox_container.open(&options, &pool, &err))
        job_serve(pool, wire, &err);
    fprintf(stderr, "%s\n", err.text);
    tcdrain(STDERR_FILENO);
    return reboot(RB_AUTOBOOT); /* which ends QEMU */
}
