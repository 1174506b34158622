/* process - start programs inside a sandbox and wait for them, with a shell's exit codes.
 *
 * Errors:  go to the job's standard error.
 */
#pragma once
#include "common/json.h"

#include <sys/types.h>

enum { PROCESS_FAILED = 1, PROCESS_CANNOT_RUN = 126, PROCESS_NOT_FOUND = 127 };

/* Prints "subject: " and the text of errno. Returns `code`. */
int process_complain(int code, const char *subject);
/* Of a list of strings. The caller frees the array. NULL if there is no memory. */
char **process_argv(const struct json *words);
/* Becomes the program, which is looked for in PATH. */
_Noreturn void process_become(char *const argv[]);
/* The same in a child. Returns -1, with errno set, if there can be none. */
pid_t process_start(char *const argv[]);
int process_code(int status); /* from wait() */
/* Waits for these children and returns the last one's code. Reaps any orphan on the way. */
int process_wait(const pid_t *children, size_t count);
int process_run(char *const argv[]);
/* Runs SANDBOX_SCRIPT with bash, or with sh where there is none. */
int process_run_shell(void);
