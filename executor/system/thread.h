/* thread - a thread for housekeeping. It takes no signal, since those are meant to end the main
 * thread's wait for input. */
#pragma once
#include "common/error.h"

#include <pthread.h>

/* `purpose` goes after "cannot start a thread". The caller joins it. */
MUST_CHECK bool thread_start(pthread_t *thread, void *(*work)(void *), void *argument,
                             const char *purpose, struct error *err);
