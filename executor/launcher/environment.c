#include "executor/launcher/environment.h"

#include "common/arena.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/container/host_files.h"
#include "executor/sandbox/sandbox.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static char *const fixed[] = {
    ("PATH=" HOST_FILES_BIN ":" HOST_FILES_SYSTEM_PATH),
    ("HOME=" SANDBOX_HOME),
    "LANG=C.UTF-8",
    "USER=job",
};

/* Lists of options grow, so that a tool's own do not cost it the proxy. The later option wins. */
static bool set(const char *name, const char *value)
{
    const char *before =
        str_is_among(str_from(name), "JAVA_TOOL_OPTIONS NODE_OPTIONS") ? getenv(name) : NULL;
    CLEANUP(freep) char *joined = NULL;
    if (before && asprintf(&joined, "%s %s", before, value) < 0)
        return false;
    return setenv(name, before ? joined : value, 1) == 0;
}

static bool extend_path(const struct json *folders)
{
    CLEANUP(buf_release) struct buf path = buf_with_limit(MIB);
    struct str text;
    JSON_EACH (folder, folders)
        buf_printf(&path, "%s:", folder->text.ptr);
    buf_add_text(&path, secure_getenv("PATH") ?: "");
    return buf_finish(&path, &text, &(struct error){0}) && setenv("PATH", text.ptr, 1) == 0;
}

bool environment_set(const struct init_job *job, struct error *err)
{
    bool done = clearenv() == 0;
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        done = done && putenv(fixed[i]) == 0;
    JSON_EACH (item, json_get(job->egress, "variables"))
        done = done && putenv((char *)item->text.ptr) == 0;
    /* Else Java sizes its heap by the host's memory, and starts beyond the limit. */
    char for_java[64];
    snprintf(for_java, sizeof for_java, "-XX:MaxRAM=%" PRId64 " -XX:MaxRAMPercentage=50",
             job->spec.memory);
    done = done && set("JAVA_TOOL_OPTIONS", for_java);
    JSON_EACH (member, job->spec.env)
        done = done && set(member->key.ptr, member->text.ptr);
    done = done && (!job->spec.path || extend_path(job->spec.path));
    return done || fail_errno(err, "cannot set the job's variables");
}

bool environment_add_secrets(int file, struct arena *arena, struct error *err)
{
    struct str rest, variable;
    if (!channel_unpack(file, arena, &rest, err))
        return false;
    while (str_cut(rest, '\0', &variable, &rest))
        if (putenv((char *)variable.ptr) != 0)
            return fail_errno(err, "cannot hand a secret to the job");
    return true;
}
