#include "warden/cli/machine/machine.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "common/program.h"
#include "common/text.h"
#include "warden/cli/dev/folder.h"
#include "warden/cli/dev/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LOCK "/run/warden.lock"
/* After a crash, Kafka and Postgres read their logs first. A unit that fails is noticed at once. */
#define START_PATIENCE_MS (20 * MINUTE_MS)
/* Each look runs systemctl, which takes time from a server that is slow already. */
#define PAUSE_AFTER(waited_ms) (250 + (waited_ms) / 10)

static bool is_foreign(struct str name)
{
    return str_starts(name, STR("PG")) || str_starts(name, STR("WARDEN_")) ||
           str_is(name, "XDG_CACHE_HOME") || str_is(name, "TAR_OPTIONS");
}

static bool take_lock(struct error *err)
{
    CLEANUP(closep) int lock = open(LOCK, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0)
        return fail_errno(err, "cannot open " LOCK);
    if (flock(lock, LOCK_EX | LOCK_NB) < 0) {
        log_info("waiting for another set-up, backup or restore to end");
        if (flock(lock, LOCK_EX) < 0)
            return fail_errno(err, "cannot lock " LOCK);
    }
    (void)TAKE_FD(lock);
    return true;
}

bool machine_enter(struct machine *machine, struct error *err)
{
    machine->arena = arena_with_limit(64 * MIB);
    if (geteuid() != 0)
        return fail(err, ERR_INVALID, "this takes root; run it with sudo");
    if (!folder_has("/run/systemd/system"))
        return fail(err, ERR_INVALID,
                    "this needs systemd, which does not run here. "
                    "`warden dev` runs the same servers without it");
    if (!take_lock(err))
        return false;
    program_catch_stop();
    signal(SIGCHLD, SIG_DFL);
    umask(022); /* the servers' users have to pass through; each file gets a mode of its own */
    return settings_drop(&machine->arena, is_foreign, err) &&
           io_sibling_program(&machine->arena, "warden", &machine->provision.warden, err) &&
           io_make_folders(MACHINE_SETTINGS, 0755, err) &&
           (chdir(MACHINE_SETTINGS) == 0 || fail_errno(err, "cannot enter " MACHINE_SETTINGS));
}

bool machine_load(struct machine *machine, struct error *err)
{
    if (!folder_has(MACHINE_CONFIG))
        return fail(err, ERR_INVALID, "there is no " MACHINE_CONFIG "; run `warden setup`");
    if (!config_load(MACHINE_CONFIG, &machine->config, err))
        return false;
    const char *postgres = config_text(machine->config, "postgres") ?: "";
    if (!str_is(str_from(config_text(machine->config, "kafka")), MACHINE_KAFKA) ||
        !strstr(postgres, "@" MACHINE_POSTGRES_ADDRESS "/"))
        return fail(err, ERR_INVALID,
                    MACHINE_CONFIG " names another Kafka or Postgres than those of `warden setup`, "
                                   "so nothing was changed");
    struct str server = {0};
    return settings_find_roles(&machine->arena, MACHINE_POSTGRES_ADDRESS, &server, &machine->owner,
                               err) &&
           settings_set("WARDEN_CONFIG", MACHINE_CONFIG, err) &&
           settings_set("WARDEN_KAFKA", MACHINE_KAFKA, err) &&
           settings_set("WARDEN_POSTGRES", postgres, err);
}

void machine_release(struct machine *machine)
{
    rules_free(machine->rules);
    config_free(machine->executor_config);
    config_free(machine->config);
    arena_release(&machine->arena);
}

bool machine_unit_property(struct arena *arena, const char *unit, const char *name, struct str *out,
                           struct error *err)
{
    if (!provision_run(&(struct provision){0}, arena,
                       ARGV("/bin/systemctl", "show", "--value", "--property", name, unit), out,
                       err))
        return false;
    *out = str_trim(*out);
    return true;
}

static bool wait_for(const char *unit, bool (*ready)(void), struct error *err)
{
    const int64_t start = clock_monotonic_ms();
    while (!ready()) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct str state = {0};
        if (!machine_unit_property(&arena, unit, "ActiveState", &state, err))
            return false;
        if (!str_is(state, "active"))
            return fail(err, ERR_INTERNAL, "it has ended");
        const int64_t waited_ms = clock_monotonic_ms() - start;
        if (!program_pause(PAUSE_AFTER(waited_ms)))
            return fail(err, ERR_RETRY, "interrupted");
        if (waited_ms > START_PATIENCE_MS)
            return fail(err, ERR_RETRY, "it is not ready after %s",
                        clock_format_span(START_PATIENCE_MS).text);
    }
    return true;
}

bool machine_start(struct machine *machine, const char *unit, bool (*ready)(void),
                   struct error *err)
{
    if (SYSTEMCTL(machine, err, "start", unit) && (!ready || wait_for(unit, ready, err)))
        return true;
    struct str log = {0};
    struct error ignored = {0};
    if (MACHINE_RUN(machine, &ignored, "/bin/journalctl", "--sync") &&
        provision_run(&machine->provision, &machine->arena,
                      ARGV("/bin/journalctl", "--output=cat", "--lines=15", "--unit", unit), &log,
                      &ignored))
        text_print(log, TEXT_KEEP_LINES);
    fflush(stdout);
    return fail_context(err, "%s does not start; mend the cause, and run the command again", unit);
}

bool machine_stop_servers(struct machine *machine, struct error *err)
{
    return SYSTEMCTL(machine, err, "stop", UNIT_EXECUTOR, UNIT_WARDEN);
}
