/* child - a program that `warden dev` or `warden setup` starts, with its output in logs/NAME.log.
 *
 * Each has a process group of its own, so that Ctrl-C reaches only us and we choose the order in
 * which they stop. The kernel ends each one when we die.
 *
 * Threads: the main one only; a child dies with the thread that started it.
 */
#pragma once
#include "common/arena.h"

#include <sys/types.h>
#include <unistd.h>

struct child {
    const char *name;
    int stop_signal;  /* asks it to stop */
    int death_signal; /* what it gets when we die */
    bool relay;       /* its log is also copied to our standard error */
    bool unlogged;    /* its log is in memory, and ends with it */

    pid_t pid; /* 0 unless started */
    int log;
    off_t shown; /* how much of the log is old or was relayed */
};

#define OUR_ENV ((const char *const *)environ)
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/* argv[0] is a path. Standard output goes to `output`, or to the log if that is -1. */
MUST_CHECK bool child_start(struct child *child, const char *const argv[], const char *const env[],
                            int output, struct error *err);
/* For a server. If it has ended, shows the end of its log and fails. True if never started. */
MUST_CHECK bool child_check(struct child *child, struct error *err);
/* For a command. Fails like child_check() unless it exits with 0; stops it if we are stopping. */
MUST_CHECK bool child_finish(struct child *child, struct error *err);
/* Asks, waits, and then kills whatever is left of its group. Fine if it does not run. */
void child_stop(struct child *child);
