#include "executor/tools/process.h"

#include "executor/sandbox/sandbox.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int process_complain(int code, const char *subject)
{
    dprintf(STDERR_FILENO, "%s: %s\n", subject, strerror(errno));
    return code;
}

char **process_argv(const struct json *words)
{
    char **argv = calloc(words->count + 1, sizeof *argv);
    size_t count = 0;
    for (const struct json *word = words->first; argv && word; word = word->next)
        argv[count++] = (char *)word->text.ptr;
    return argv;
}

void process_become(char *const argv[])
{
    execvp(argv[0], argv);
    if (errno != ENOENT)
        _exit(process_complain(PROCESS_CANNOT_RUN, argv[0]));
    dprintf(STDERR_FILENO, "%s: command not found in the sandbox\n", argv[0]);
    _exit(PROCESS_NOT_FOUND);
}

int process_code(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int process_wait(const pid_t *children, size_t count)
{
    int code = PROCESS_FAILED;
    for (size_t left = count; left > 0;) {
        int status = 0;
        const pid_t pid = (pid_t)TEMP_FAILURE_RETRY(wait(&status));
        if (pid < 0)
            break;
        for (size_t i = 0; i < count; i++)
            left -= pid == children[i];
        if (pid == children[count - 1])
            code = process_code(status);
    }
    return code;
}

pid_t process_start(char *const argv[])
{
    /* Copying our memory only to drop it takes a third as long as a small program runs.
     * posix_spawn() would spend that gain on resetting signals that we never catch. */
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    const pid_t child = vfork();
    if (child == 0)
        process_become(argv);
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    return child;
}

int process_run(char *const argv[])
{
    const pid_t child = process_start(argv);
    return child < 0 ? process_complain(PROCESS_CANNOT_RUN, "fork") : process_wait(&child, 1);
}

int process_run_shell(void)
{
    char *shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
    return process_run((char *[]){shell, SANDBOX_SCRIPT, NULL});
}
