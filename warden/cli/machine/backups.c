#include "warden/cli/machine/backups.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/log.h"
#include "common/program.h"
#include "warden/cli/dev/logins.h"
#include "warden/cli/dev/settings.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#define NAME_FORMAT "%Y%m%dT%H%M%SZ"
#define DRAFT "unfinished"
#define DATABASE "database.dump"
#define ROLES "roles.sql"
#define SETTINGS "settings.tar"
#define CHECKPOINTS "checkpoints.jsonl"
#define SUMS "SHA256SUMS"
/* The password is in the environment, since every user can read a command line. */
#define AS_OWNER ("--dbname=host=" MACHINE_POSTGRES_SOCKETS " user=warden dbname=postgres")

DEFINE_CLEANUP(DIR *, closedir)

struct path {
    char text[PATH_MAX + NAME_MAX];
};

static struct path path_in(const char *folder, const char *name)
{
    struct path path;
    /* One that is cut is still longer than any that the kernel takes. */
    const int len = snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    REQUIRE(len > 0);
    return path;
}

struct name {
    char text[32];
};

static struct name name_of(int64_t time_ms)
{
    struct name name;
    struct tm fields;
    const time_t seconds = time_ms / SECOND_MS;
    REQUIRE(strftime(name.text, sizeof name.text, NAME_FORMAT, gmtime_r(&seconds, &fields)));
    return name;
}

/* 0 if it is not a backup's name. */
static int64_t time_of(const char *name)
{
    struct tm fields = {0};
    if (!strptime(name, NAME_FORMAT, &fields))
        return 0;
    const int64_t time_ms = timegm(&fields) * SECOND_MS;
    return strcmp(name_of(time_ms).text, name) == 0 ? time_ms : 0;
}

bool backups_find_newest(const char *folder, int64_t *made_at, struct error *err)
{
    *made_at = 0;
    CLEANUP(closedirp) DIR *entries = opendir(folder);
    if (!entries)
        return errno == ENOENT || fail_errno(err, "cannot read %s", folder);
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): one thread */
    for (const struct dirent *entry; (entry = readdir(entries));)
        *made_at = MAX(*made_at, time_of(entry->d_name));
    return true;
}

static bool remove_tree(struct machine *machine, const char *path, struct error *err)
{
    return MACHINE_RUN(machine, err, "/bin/rm", "-rf", "--one-file-system", "--", path);
}

/* The newest of the old ones stays too, so that a pause or a wrong clock never leaves just one. */
static bool prune(struct machine *machine, const char *folder, int64_t before, struct error *err)
{
    CLEANUP(closedirp) DIR *entries = opendir(folder);
    if (!entries)
        return fail_errno(err, "cannot read %s", folder);
    int64_t spared = 0;
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): one thread */
    for (const struct dirent *entry; (entry = readdir(entries));) {
        const int64_t made_at = time_of(entry->d_name);
        if (made_at <= 0 || made_at >= before)
            continue;
        const int64_t older = MIN(made_at, spared);
        spared = MAX(made_at, spared);
        if (older && !remove_tree(machine, path_in(folder, name_of(older).text).text, err))
            return false;
    }
    return true;
}

static bool log_in(struct machine *machine, struct error *err)
{
    struct str password = {0};
    return folder_read(&machine->arena, FOLDER_PASSWORD, &password, err) &&
           settings_set("PGPASSWORD", password.ptr, err);
}

static bool is_plain_file(const char *path)
{
    struct stat about;
    return path && lstat(path, &about) == 0 && S_ISREG(about.st_mode);
}

/* The checkpoints come first, so that they name no event that the dump lacks. The warden's user
 * reads them, since it could make their path lead anywhere. */
static bool fill(struct machine *machine, const char *draft, struct error *err)
{
    const char *checkpoints = config_text(machine->config, "checkpoint_file");
    static const char copy[] = "exec /sbin/runuser --user=warden -- cat -- \"$1\" >\"$2\"";
    static const char sum[] = "cd \"$1\" && sha256sum -- * >" SUMS " && sync -- * .";
    return (!checkpoints || !folder_has(checkpoints) ||
            MACHINE_RUN(machine, err, "/bin/sh", "-c", copy, "sh", checkpoints,
                        path_in(draft, CHECKPOINTS).text)) &&
           MACHINE_RUN(machine, err, "/bin/tar", "--create", "--file",
                       path_in(draft, SETTINGS).text, ".") &&
           log_in(machine, err) &&
           MACHINE_RUN(machine, err, "/usr/bin/pg_dumpall", AS_OWNER, "--roles-only", "--file",
                       path_in(draft, ROLES).text) &&
           MACHINE_RUN(machine, err, "/usr/bin/pg_dump", AS_OWNER, "--format=custom",
                       "--compress=1", "--file", path_in(draft, DATABASE).text) &&
           MACHINE_RUN(machine, err, "/bin/sh", "-c", sum, "sh", draft);
}

static bool write_backup(struct machine *machine, const char *folder, const char *path,
                         struct error *err)
{
    const struct path draft = path_in(folder, DRAFT);
    if (!io_make_folders(folder, 0700, err) || !remove_tree(machine, draft.text, err) ||
        !io_make_folders(draft.text, 0700, err))
        return false;
    const mode_t mask = umask(077);
    const bool is_whole = fill(machine, draft.text, err);
    umask(mask);
    unsetenv("PGPASSWORD");
    if (!is_whole) { /* it may be what has filled the disk */
        struct error why = {0};
        if (!remove_tree(machine, draft.text, &why))
            log_warning("%s stays: %s", draft.text, why.text);
        return false;
    }
    return (rename(draft.text, path) == 0 || fail_errno(err, "cannot create %s", path)) &&
           MACHINE_RUN(machine, err, "/bin/sync", "--", folder);
}

bool backups_add(struct machine *machine, struct error *err)
{
    const char *folder = NULL;
    if (!config_require(machine->config, "backup.folder", &folder, err))
        return false;
    int64_t now = clock_now() / SECOND_MS * SECOND_MS;
    while (folder_has(path_in(folder, name_of(now).text).text))
        now += SECOND_MS;
    const struct path path = path_in(folder, name_of(now).text);
    if (!write_backup(machine, folder, path.text, err))
        return fail_context(err, "no backup was made");
    log_info("made the backup %s", path.text);
    return prune(machine, folder, now - config_number(machine->config, "backup.keep"), err);
}

static bool check_is_ours(struct machine *machine, const char *archive, struct error *err)
{
    struct str theirs = {0}, ours = {0};
    if (!provision_run(
            &machine->provision, &machine->arena,
            ARGV("/bin/tar", "--extract", "--to-stdout", "--file", archive, ("./" FOLDER_PASSWORD)),
            &theirs, err) ||
        (folder_has(FOLDER_PASSWORD) && !folder_read(&machine->arena, FOLDER_PASSWORD, &ours, err)))
        return false;
    return str_equal(str_trim(theirs), ours) ||
           fail(err, ERR_INVALID,
                "this is a backup of another installation, so nothing was changed. Restore it on a "
                "machine where `warden setup` has not run");
}

bool backups_restore_settings(struct machine *machine, const char *path, struct error *err)
{
    const struct path archive = path_in(path, SETTINGS);
    if (!folder_has(path_in(path, SUMS).text))
        return fail(err, ERR_INVALID, "%s is no backup: it has no " SUMS, path);
    if (!MACHINE_RUN(machine, err, "/usr/bin/env", "--chdir", path, "sha256sum", "--check",
                     "--strict", SUMS))
        return fail(err, ERR_INVALID, "%s is damaged, so nothing was changed", path);
    if (folder_has(MACHINE_CONFIG))
        return check_is_ours(machine, archive.text, err);
    log_info("restoring " MACHINE_SETTINGS);
    return MACHINE_RUN(machine, err, "/bin/tar", "--extract", "--skip-old-files", "--file",
                       archive.text);
}

static bool restore_checkpoints(struct machine *machine, const char *path, struct error *err)
{
    static const char copy[] = "umask 077; exec /sbin/runuser --user=warden -- sh -c 'cat "
                               ">\"$0.new\" && mv \"$0.new\" \"$0\"' \"$2\" <\"$1\"";
    const char *checkpoints = config_text(machine->config, "checkpoint_file");
    const struct path saved = path_in(path, CHECKPOINTS);
    return MACHINE_RUN(machine, err, "/usr/bin/install", "-d", "--mode=700", "--owner=warden",
                       "--group=warden", "/var/lib/warden") &&
           (!checkpoints || folder_has(checkpoints) || !is_plain_file(saved.text) ||
            MACHINE_RUN(machine, err, "/bin/sh", "-c", copy, "sh", saved.text, checkpoints));
}

bool backups_make_room(struct machine *machine, const char *path, struct error *err)
{
    if (folder_has(MACHINE_POSTGRES_DATA)) {
        struct str aside = {0};
        if (!arena_printf(&machine->arena, &aside, err, MACHINE_POSTGRES_FOLDER "/replaced-%s",
                          name_of(clock_now()).text))
            return false;
        if (rename(MACHINE_POSTGRES_DATA, aside.ptr) < 0)
            return fail_errno(err, "cannot move the database to %s", aside.ptr);
        log_info("the present database is kept as %s; delete it when all is well", aside.ptr);
    }
    return restore_checkpoints(machine, path, err);
}

/* The owner's role exists already, so psql goes on after errors. If another is missing,
 * pg_restore fails. */
bool backups_restore_database(struct machine *machine, const char *path, struct error *err)
{
    const bool done =
        log_in(machine, err) &&
        MACHINE_RUN(machine, err, "/usr/bin/psql", AS_OWNER, "--no-psqlrc", "--file",
                    path_in(path, ROLES).text) &&
        MACHINE_RUN(machine, err, "/usr/bin/pg_restore", AS_OWNER, "--single-transaction",
                    path_in(path, DATABASE).text) &&
        MACHINE_RUN(machine, err, "/usr/bin/psql", AS_OWNER, "--no-psqlrc", "--command=ANALYZE");
    unsetenv("PGPASSWORD");
    return done;
}
