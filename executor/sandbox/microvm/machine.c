#include "executor/sandbox/microvm/machine.h"

#include "common/clock.h"
#include "executor/sandbox/microvm/protocol.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define GUEST_BYTES ((int64_t)(160 * MIB)) /* for the guest's kernel and init */
#define BOOT_MS (2 * MINUTE_MS)

/* The guest's kernel keeps a record of each page. */
int64_t machine_ram(int64_t memory)
{
    return memory + memory / 32 + GUEST_BYTES;
}

bool machine_make_wire(struct machine *machine, int *theirs, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "making a socket pair");
    machine->wire = ends[0];
    *theirs = ends[1];
    return true;
}

static bool fail_with_console(const struct machine *machine, const char *what, struct error *err)
{
    char said[600];
    const ssize_t len = read(machine->console, said, sizeof said);
    const struct str text = str_trim((struct str){said, len > 0 ? (size_t)len : 0});
    return fail(err, ERR_INTERNAL, "the virtual machine %s%s%.*s", what, text.len ? ": " : "",
                STR_ARG(text));
}

bool machine_await(void *item, struct error *err)
{
    struct machine *machine = item;
    struct pollfd wire = {machine->wire, POLLIN, 0};
    if (!machine->is_ready) {
        struct frame frame;
        if (TEMP_FAILURE_RETRY(poll(&wire, 1, BOOT_MS)) <= 0)
            return fail_with_console(machine, "did not boot in time", err);
        if (TEMP_FAILURE_RETRY(recv(wire.fd, &frame, sizeof frame, MSG_WAITALL)) != sizeof frame ||
            frame.type != FRAME_READY)
            return fail_with_console(machine, "did not boot", err);
        machine->is_ready = true;
    }
    /* It has nothing more to say until it gets a job. */
    return poll(&wire, 1, 0) == 0 || fail_with_console(machine, "has ended", err);
}

void machine_free(void *item)
{
    struct machine *machine = item;
    if (!machine)
        return;
    closep(&machine->wire);
    machine->maker->end(machine);
    free(machine);
}
