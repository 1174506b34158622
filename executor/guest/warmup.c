#include "executor/guest/warmup.h"

#include "common/clock.h"
#include "executor/sandbox/argv_json.h"
#include "executor/sandbox/microvm/job_spec.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

bool warmup_run(struct sandbox_pool *pool, struct error *err)
{
    static const struct sandbox_spec spec = {.isolation = STR_INIT("container"),
                                             .time_ms = MINUTE_MS,
                                             .memory = 64 * MIB,
                                             .processes = 4,
                                             .disk = MIB,
                                             .output = KIB};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(buf_release) struct buf json = buf_with_limit(KIB);
    struct sandbox_job job = {.spec = &spec};
    CLEANUP(closep) int packed = -1;
    struct job_spec order;
    struct sandbox *sandbox = NULL;
    argv_json_begin_run(&json, "");
    argv_json_put(&json, "echo ready");
    if (!argv_json_end_run(&json, &arena, &job.run, err) || !job_spec_pack(&job, &packed, err) ||
        !job_spec_unpack(packed, &arena, &order, err) ||
        !sandbox_container.start(pool, &order.job, &sandbox, err))
        return false;
    /* The host bounds the wait. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){sandbox->ended_fd, POLLIN, 0}, 1, -1));
    sandbox_container.finish(sandbox);
    sandbox_container.reached(sandbox);
    sandbox_container.destroy(sandbox);
    return true;
}
