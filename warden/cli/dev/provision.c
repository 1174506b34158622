#include "warden/cli/dev/provision.h"

#include "common/io.h"
#include "common/sign.h"
#include "warden/cli/dev/logins.h"
#include "warden/cli/dev/settings.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define WARDEN(provision, ...) ARGV((provision)->warden.ptr, __VA_ARGS__)

bool provision_run(const struct provision *provision, struct arena *arena, const char *const argv[],
                   struct str *printed, struct error *err)
{
    struct child child = {provision->log_name ?: basename(argv[0]), SIGTERM, SIGKILL,
                          .unlogged = !provision->log_name};
    CLEANUP(closep) const int output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        return fail_errno(err, "cannot make room for a command's output");
    CLEANUP(buf_wipe) struct buf bytes = buf_with_limit(16 * MIB);
    if (!child_start(&child, argv, OUR_ENV, output, err) || !child_finish(&child, err))
        return false;
    return !printed || (lseek(output, 0, SEEK_SET) == 0 && io_read_all(output, &bytes, err) &&
                        arena_copy_buf(arena, &bytes, printed, err));
}

bool provision_database(const struct provision *provision, struct str owner, struct error *err)
{
    const bool done = settings_set(SETTINGS_OWNER, owner.ptr, err) &&
                      provision_run(provision, NULL, WARDEN(provision, "migrate"), NULL, err);
    unsetenv(SETTINGS_OWNER);
    return done;
}

/* The broker learns of both in order, so the ACLs hold by the time that a new topic can be used. */
bool provision_topics(const struct provision *provision, struct error *err)
{
    return settings_log_in(LOGIN_OPERATOR, err) &&
           provision_run(provision, NULL,
                         WARDEN(provision, "topics", "--apply-acls", "--executor-principal",
                                ("User:" LOGIN_EXECUTOR)),
                         NULL, err) &&
           provision_run(provision, NULL, WARDEN(provision, "topics", "--create"), NULL, err);
}

bool provision_join_pools(struct arena *arena, struct str_list pools, struct str *joined,
                          struct error *err)
{
    CLEANUP(buf_release) struct buf names = buf_with_limit(MIB);
    for (size_t i = 0; i < pools.count; i++)
        buf_printf(&names, "%s%.*s", i ? "," : "", STR_ARG(pools.items[i]));
    return arena_copy_buf(arena, &names, joined, err);
}

bool provision_executor(const struct provision *provision, const char *name, const char *key_path,
                        const char *joined_pools, struct error *err)
{
    CLEANUP(sign_key_wipe) struct sign_key key = {0};
    return sign_key_load(key_path, &key, err) &&
           provision_run(provision, NULL,
                         WARDEN(provision, "executor", "enrol", name, "--key", key.public_text,
                                "--pool", joined_pools),
                         NULL, err);
}
