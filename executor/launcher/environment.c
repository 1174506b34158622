#include "executor/launcher/environment.h"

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
    JSON_EACH (item, json_get(job->outlets, "variables"))
        done = done && putenv((char *)item->text.ptr) == 0;
    JSON_EACH (member, job->spec.env)
        done = done && setenv(member->key.ptr, member->text.ptr, 1) == 0;
    return done || fail_errno(err, "cannot set the job's variables");
}
