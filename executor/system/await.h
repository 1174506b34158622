/* await - wait for a descriptor or a condition variable, by a clock that never steps. */
#pragma once
#include "common/base.h"

#include <poll.h>
#include <pthread.h>
#include <time.h>

/* True if it can be read, or has hung up, within that time. A signal may end the wait early, and
 * -1 is never readable. */
static inline bool await_readable(int fd, int ms)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, ms) > 0;
}

static inline struct timespec await_deadline(int64_t ms_from_now)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const int64_t ns = now.tv_nsec + ms_from_now * 1000000;
    return (struct timespec){now.tv_sec + ns / 1000000000, ns % 1000000000};
}

/* False if the deadline came first. */
static inline bool await_condition(pthread_cond_t *condition, pthread_mutex_t *lock,
                                   struct timespec deadline)
{
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline) == 0;
}
