#include "executor/sandbox/gvisor/unconfined.h"

#include "common/clock.h"
#include "common/digest.h"
#include "common/log.h"
#include "common/spawn.h"
#include "executor/sandbox/gvisor/guest_bundle.h"
#include "executor/system/await.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define END_MS (30 * SECOND_MS)
enum { MAX_WORDS = 64, OWN_WORDS = 4, ASK_AGAIN_MS = 500 };

struct maker {
    struct machine_maker base;
    struct str_list words; /* the settings' */
};

struct instance {
    struct machine base;
    struct guest_bundle bundle;
    char id[32];
    pid_t runtime; /* 0 until it is started */
};

/* In a session of its own, with nothing of our environment. Returns 0 with errno set. */
static pid_t spawn(const struct machine_maker *base, const char *const own[OWN_WORDS],
                   const int streams[3])
{
    const struct str_list words = ((const struct maker *)base)->words;
    char *argv[MAX_WORDS + OWN_WORDS + 1] = {0};
    char *environment[] = {"PATH=/usr/local/bin:/usr/bin:/usr/local/sbin:/usr/sbin", NULL};
    for (size_t i = 0; i < words.count + OWN_WORDS; i++)
        argv[i] = (char *)(i < words.count ? words.items[i].ptr : own[i - words.count]);
    pid_t pid = 0;
    errno = spawn_alone(argv[0], argv, environment, streams, 3, &pid);
    return errno ? 0 : pid;
}

static bool ends_within(pid_t pid, int ms)
{
    CLEANUP(closep) const int process = (int)syscall(SYS_pidfd_open, pid, 0);
    return await_readable(process, ms);
}

static void reap(pid_t pid)
{
    kill(-pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

/* A guest ends when its wire does, unless its job has taken it over. A runtime that is still
 * starting may not know the id yet, so it is asked again. */
static void delete_instance(const struct instance *instance)
{
    const char *const words[OWN_WORDS] = {"delete", "--force", instance->id};
    const int64_t deadline = clock_monotonic_ms() + END_MS;
    bool has_ended;
    do {
        const pid_t deleter = spawn(instance->base.maker, words, (int[]){-1, -1, -1});
        if (deleter) {
            ends_within(deleter, END_MS);
            reap(deleter);
        }
        has_ended = ends_within(instance->runtime, ASK_AGAIN_MS);
    } while (!has_ended && clock_monotonic_ms() < deadline);
    if (!has_ended)
        log_warning("the OCI runtime has not ended %s; delete it by hand", instance->id);
    reap(instance->runtime);
}

static void instance_end(struct machine *machine)
{
    struct instance *instance = (struct instance *)machine;
    if (instance->runtime)
        delete_instance(instance);
    closep(&machine->console);
    guest_bundle_remove(&instance->bundle);
}

static bool instance_boot(const struct machine_maker *maker, int64_t memory, struct machine **out,
                          struct error *err)
{
    struct instance *instance = malloc(sizeof *instance);
    if (!instance)
        return fail(err, ERR_RETRY, "no memory for a virtual machine");
    *instance = (struct instance){.base = {.maker = maker, .wire = -1, .console = -1}};
    CLEANUP(machine_freep) struct machine *machine = &instance->base;
    snprintf(instance->id, sizeof instance->id, "warden-%.16s", digest_random().hex);

    int console[2];
    if (pipe2(console, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno(err, "cannot make a pipe");
    machine->console = console[0];
    CLEANUP(closep) int complaints = console[1], wire = -1;
    if (!machine_make_wire(machine, &wire, err) ||
        !guest_bundle_make(machine_ram(memory), &instance->bundle, err))
        return false;
    const char *const run[OWN_WORDS] = {"run", "--bundle", instance->bundle.folder, instance->id};
    instance->runtime = spawn(maker, run, (int[]){wire, wire, complaints});
    if (!instance->runtime)
        return fail_errno(err, "cannot run the program in executor.oci_runtime");
    *out = TAKE(machine);
    return true;
}

static void maker_close(struct machine_maker *maker)
{
    free(maker);
}

bool unconfined_open(const struct sandbox_options *options, struct sandbox_pool *containers,
                     struct machine_maker **out, struct error *err)
{
    (void)containers;
    const struct str_list words = config_list(options->config, "executor.oci_runtime");
    if (words.count > MAX_WORDS || !str_starts(words.items[0], STR("/")))
        return fail(err, ERR_INVALID,
                    "with executor.oci_unconfined, executor.oci_runtime must be an absolute path "
                    "and at most %d options",
                    MAX_WORDS - 1);
    struct maker *maker = malloc(sizeof *maker);
    if (!maker)
        return fail(err, ERR_RETRY, "no memory for virtual machines");
    *maker = (struct maker){{LAYER_OCI, instance_boot, instance_end, maker_close}, words};
    log_warning("the OCI runtime %s runs unconfined, with all that the executor may do",
                words.items[0].ptr);
    *out = &maker->base;
    return true;
}
