#include "executor/guest/rehearsal.h"

#include "common/clock.h"
#include "executor/sandbox/microvm/order.h"
#include "executor/sandbox/words.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

bool rehearsal_run(struct sandbox_pool *pool, struct error *err)
{
    static const struct grant grant = {.isolation = STR_INIT("container"),
                                       .time_ms = MINUTE_MS,
                                       .memory = 64 * MIB,
                                       .processes = 4,
                                       .disk = MIB,
                                       .output = KIB};
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    CLEANUP(buf_release) struct buf json = buf_with_limit(KIB);
    struct sandbox_job job = {.grant = &grant};
    CLEANUP(closep) int packed = -1;
    struct order order;
    struct sandbox *sandbox = NULL;
    words_begin_run(&json, "");
    words_put(&json, "echo ready");
    if (!words_end_run(&json, &arena, &job.run, err) || !order_pack(&job, &packed, err) ||
        !order_unpack(packed, &arena, &order, err) ||
        !sandbox_container.start(pool, &order.job, &sandbox, err))
        return false;
    /* The host bounds the wait. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){sandbox->ended_fd, POLLIN, 0}, 1, -1));
    sandbox_container.finish(sandbox);
    sandbox_container.reached(sandbox);
    sandbox_container.destroy(sandbox);
    return true;
}
