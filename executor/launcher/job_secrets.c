#include "executor/launcher/job_secrets.h"

#include "executor/sandbox/container/channel.h"

#include <stdlib.h>

bool job_secrets_take(int file, struct arena *arena, struct error *err)
{
    struct str rest, variable;
    if (!channel_unpack(file, arena, &rest, err))
        return false;
    while (str_cut(rest, '\0', &variable, &rest))
        if (putenv((char *)variable.ptr) != 0)
            return fail_errno(err, "cannot hand a secret to the job");
    return true;
}
