#include "executor/host/host_paths.h"

#include "common/io.h"
#include "executor/host/link_trust.h"
#include "executor/sandbox/container/host_files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder or file of the host's that a job would see. */
struct view {
    struct str path; /* with no link in it */
    bool writable;
    bool as_stranger; /* only what every user may read there */
};

/* `kind` and `name` say what `ours` is. What we cannot find, a job cannot either. */
static bool check_hidden(struct view view, const char *ours, const char *kind, const char *name,
                         struct error *err)
{
    char real[PATH_MAX];
    struct stat status;
    if (!ours || !ours[0])
        return true;
    if (!realpath(ours, real) || stat(real, &status) < 0)
        return errno == ENOENT || errno == EACCES || fail_errno(err, "cannot find %s", ours);
    if (view.as_stranger && !(status.st_mode & S_IROTH))
        return true;
    /* The last: a job could point a link on the way at another file. */
    if (sandbox_spec_lies_in(str_from(real), view.path) ||
        sandbox_spec_lies_in(view.path, str_from(real)) ||
        (view.writable && sandbox_spec_lies_in(str_from(ours), view.path)))
        return fail(err, ERR_INVALID, "%.*s would give a job the %s \"%s\"; keep that elsewhere",
                    STR_ARG(view.path), kind, name);
    return true;
}

bool host_paths_default_journal(char path[static PATH_MAX])
{
    return io_state_path("applied", path);
}

/* Whether it has one of the folders above this path, and so could make the rest. */
static bool holds_way_to(struct view view, char *path)
{
    char real[PATH_MAX];
    bool holds = false;
    for (char *slash = path; !holds && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        holds = realpath(path, real) && sandbox_spec_lies_in(str_from(real), view.path);
    }
    return holds;
}

/* Even if we have another, since the user's next `warden exec` would obey this one. */
static bool check_journal(struct view view, struct error *err)
{
    char path[PATH_MAX];
    struct error ignored;
    if (!host_paths_default_journal(path) || (check_hidden(view, path, "", "", &ignored) &&
                                              !(view.writable && holds_way_to(view, path))))
        return true;
    return fail(err, ERR_INVALID,
                "%.*s would give a job the journal of applied changes, %s; mount less, or set "
                "XDG_STATE_HOME to a folder elsewhere",
                STR_ARG(view.path), path);
}

/* Of a setting that may be "file:PATH". If it is not, `is_secret` says whether its text is one. */
static bool check_login(const struct host_paths *paths, struct view view, const char *setting,
                        bool is_secret, struct error *err)
{
    const struct str value = str_from(config_text(paths->config, setting));
    if (str_starts(value, STR("file:")))
        return check_hidden(view, value.ptr + STR("file:").len, "file of the setting", setting,
                            err);
    return !is_secret || check_hidden(view, config_file_of(paths->config, setting),
                                      "login in the setting", setting, err);
}

static bool check_view(const struct host_paths *paths, struct view view, struct error *err)
{
    /* The warden's too, since the two may share a file of settings. */
    static const char *const keys[] = {"executor.key", "signing_key", "tls.key"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (!check_hidden(view, config_text(paths->config, keys[i]), "file of the setting", keys[i],
                          err))
            return false;

    if (!check_login(paths, view, "kafka_token.client_secret", true, err) ||
        !check_login(paths, view, "proxy.url",
                     str_has(str_from(config_text(paths->config, "proxy.url")), '@'), err))
        return false;

    const struct secret_list list = secrets_list(paths->secrets);
    for (const struct secret *each = list.items; each < list.items + list.count; each++)
        if ((view.writable || !each->hand_to_jobs) &&
            !check_hidden(view, each->file.ptr, "file of the secret", each->name.ptr, err))
            return false;
    return check_hidden(view, paths->workspaces, "folder of the setting", "executor.workspaces",
                        err) &&
           check_journal(view, err);
}

bool host_paths_admit(const struct host_paths *paths, struct str *path, enum host_use use,
                      struct arena *arena, struct error *err)
{
    const char *verb = use == HOST_COPY ? "copy" : use == HOST_READ ? "read" : "mount";
    CLEANUP(arena_release) struct arena scratch = arena_with_limit(16 * MIB);
    struct link_trust *trust = NULL;
    char real[PATH_MAX];
    if (!link_trust_new(&scratch, paths->config, &trust, err) ||
        !link_trust_resolve(trust, path->ptr, real, err))
        return fail_context(err, "cannot %s %s", verb, path->ptr);
    const struct view view = {.path = str_from(real), .writable = use == HOST_MOUNT_WRITABLE};
    if (!link_trust_is_listed(trust, view.path) &&
        !config_flag(paths->config, "executor.trust_rules"))
        return fail(err, ERR_INVALID,
                    "this executor may not %s %s; list its folder in executor.mounts", verb,
                    path->ptr);
    return check_view(paths, view, err) &&
           (!view.writable || link_trust_check_writable(trust, view.path, err)) &&
           arena_copy(arena, view.path, path, err);
}

bool host_paths_admit_mounts(const struct host_paths *paths, struct sandbox_spec *spec,
                             struct arena *arena, struct error *err)
{
    for (struct sandbox_mount *each = spec->mounts; each < spec->mounts + spec->mount_count; each++)
        if (!host_paths_admit(paths, &each->host,
                              sandbox_spec_may_write(each) ? HOST_MOUNT_WRITABLE : HOST_MOUNT,
                              arena, err))
            return false;
    return true;
}

bool host_paths_check_system(const struct host_paths *paths, struct error *err)
{
    /* As in launcher/root.c. Only a root executor's jobs are another user than itself. */
    static const char *const folders[] = {"/usr", "/bin", "/sbin", "/lib", "/lib64"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        const struct view view = {.path = str_from(folders[i]), .as_stranger = geteuid() == 0};
        if (!check_view(paths, view, err))
            return false;
    }
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct str list;
    if (!host_files_find(&arena, &list, err))
        return false;
    for (struct host_file file; host_files_next(&list, &file);)
        if (!file.is_link &&
            !check_view(paths, (struct view){file.source, .as_stranger = geteuid() == 0}, err))
            return false;
    return true;
}
