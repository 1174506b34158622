/* program - what every main() does first and last, and how a server learns that it should stop.
 *
 * Threads: any, after program_start(). A signal handler may call program_stop().
 */
#pragma once
#include "common/base.h"

/* Starts libsodium, ignores SIGPIPE and fills closed standard descriptors with /dev/null. */
void program_start(void);
/* Returns `code`, or a failure if standard output could not be written. */
int program_finish(int code);

/* From now on SIGTERM and SIGINT call program_stop(). */
void program_catch_stop(void);
void program_stop(void);
void program_fail(void); /* stops, and has program_finish() return a failure */
/* For a server, which has to survive a crash anyway: 10 s after the stop, the process ends even if
 * a thread still waits for Kafka or Postgres. Their libraries' calls cannot be broken off. */
void program_limit_stop(void);
bool program_stopping(void);
/* Readable from the stop on, for poll(). Never read it. */
int program_stop_fd(void);
/* Sleeps, but not past a stop. False if stopping. */
bool program_pause(int64_t ms);
