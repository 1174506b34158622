#include "executor/system/thread.h"

#include <signal.h>

bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument, const char *purpose,
                  struct error *err)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int problem = pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !problem || fail(err, ERR_RETRY, "cannot start a thread %s", purpose);
}
