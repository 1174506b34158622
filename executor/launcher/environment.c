#include "executor/launcher/environment.h"

#include "common/arena.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/sandbox.h"

#include <stdlib.h>

static char *const fixed[] = {
    "PATH=/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin",
    ("HOME=" SANDBOX_HOME),
    "LANG=C.UTF-8",
    "USER=job",
};

bool environment_set(const struct init_job *job, struct error *err)
{
    bool done = clearenv() == 0;
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        done = done && putenv(fixed[i]) == 0;
    JSON_EACH (item, json_get(job->egress, "variables"))
        done = done && putenv((char *)item->text.ptr) == 0;
    JSON_EACH (member, job->spec.env)
        done = done && setenv(member->key.ptr, member->text.ptr, 1) == 0;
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
