#include "common/clock.h"
#include "warden/cli/doctor/doctor.h"
#include "warden/cli/machine/backups.h"

#include <sys/stat.h>

#define OVERDUE_MS (36 * HOUR_MS)

static void judge_units(struct findings *findings)
{
    static const char *const units[] = {MACHINE_UNITS};
    bool sound = true;
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
        struct error err = {0};
        struct str now = {0}, at_boot = {0};
        if (!machine_unit_property(&arena, units[i], "ActiveState", &now, &err) ||
            !machine_unit_property(&arena, units[i], "UnitFileState", &at_boot, &err)) {
            findings_add(findings, "units", FINDING_FAILED, "%s", err.text);
            return;
        }
        if (str_is(now, "active") && str_is(at_boot, "enabled"))
            continue;
        sound = false;
        findings_add(findings, "units", FINDING_FAILED,
                     "%s is %.*s and %.*s. `warden setup` starts it, or shows why it cannot",
                     units[i], STR_ARG(now), STR_ARG(at_boot));
    }
    if (sound)
        findings_add(findings, "units", FINDING_HOLDS, "all run, and start with the machine");
}

static void judge_disk(const char *folder, struct findings *findings)
{
    struct stat backups, data;
    if (stat(folder, &backups) < 0 || stat(MACHINE_POSTGRES_FOLDER, &data) < 0)
        return;
    if (backups.st_dev == data.st_dev)
        findings_add(findings, "  disk", FINDING_WEAK,
                     "%s is on the database's file system. Copy it to another machine, or set "
                     "backup.folder to another disk",
                     folder);
    else
        findings_add(findings, "  disk", FINDING_HOLDS,
                     "they are not on the database's file system");
}

static void judge_backups(const char *folder, struct findings *findings)
{
    struct error err = {0};
    int64_t newest = 0;
    if (!backups_find_newest(folder, &newest, &err)) {
        findings_add(findings, "backups", FINDING_WEAK, "%s. Run this as root to check them",
                     err.text);
        return;
    }
    const int64_t hours = (clock_now() - newest) / HOUR_MS;
    if (!newest)
        findings_add(findings, "backups", FINDING_FAILED, "%s holds none. Run `warden backup`",
                     folder);
    else if (hours >= OVERDUE_MS / HOUR_MS)
        findings_add(findings, "backups", FINDING_FAILED,
                     "the newest is %d hours old. Run `warden backup`, and see `journalctl --unit "
                     "warden-backup`",
                     (int)hours);
    else
        findings_add(findings, "backups", FINDING_HOLDS, "the newest is less than %d hour%s old",
                     (int)hours + 1, hours ? "s" : "");
    judge_disk(folder, findings);
}

void doctor_examine_machine(const struct config *config, struct findings *findings)
{
    judge_units(findings);
    judge_backups(config_text(config, "backup.folder"), findings);
}
