/* usage: start COUNT MICROSECONDS ACTION PROGRAM [ARGUMENT...]
 *
 * Prints the seconds that each of COUNT starts took, with a pause before each. If ACTION is empty,
 * a start is PROGRAM from its spawning to its exit. Else PROGRAM is `warden-executor run`, a start
 * is from handing it ACTION to its report, and the last report is printed too.
 */
#include "tests/bench/kit.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t spawn(char **argv, const posix_spawn_file_actions_t *files)
{
    pid_t pid = 0;
    if (posix_spawnp(&pid, argv[0], files, NULL, argv, environ))
        errx(EXIT_FAILURE, "cannot start %s", argv[0]);
    return pid;
}

static void await_success(pid_t pid)
{
    int status = 0;
    if (waitpid(pid, &status, 0) != pid || status != 0)
        errx(EXIT_FAILURE, "the program failed");
}

static void time_program(size_t count, useconds_t pause, char **argv)
{
    while (count--) {
        usleep(pause);
        const double began = kit_seconds(CLOCK_MONOTONIC);
        await_success(spawn(argv, NULL));
        printf("%.7f\n", kit_seconds(CLOCK_MONOTONIC) - began);
    }
}

static void time_executor(size_t count, useconds_t pause, const char *action, char **argv)
{
    int in[2], out[2];
    posix_spawn_file_actions_t files;
    REQUIRE(!pipe2(in, O_CLOEXEC) && !pipe2(out, O_CLOEXEC) &&
            !posix_spawn_file_actions_init(&files) &&
            !posix_spawn_file_actions_adddup2(&files, in[0], STDIN_FILENO) &&
            !posix_spawn_file_actions_adddup2(&files, out[1], STDOUT_FILENO));
    const pid_t pid = spawn(argv, &files);
    close(in[0]);
    close(out[1]);
    FILE *reports = fdopen(out[0], "r");
    REQUIRE(reports);
    static char report[64 * KIB];
    for (size_t i = 0; i <= count; i++) { /* the first waits for the executor itself */
        usleep(pause);
        const double began = kit_seconds(CLOCK_MONOTONIC);
        if (dprintf(in[1], "%s\n", action) < 0 || !fgets(report, sizeof report, reports) ||
            !str_is(kit_member(str_from(report), STR("\"status\":\"")), "succeeded"))
            errx(EXIT_FAILURE, "the job did not succeed: %s", report);
        if (i > 0)
            printf("%.7f\n", kit_seconds(CLOCK_MONOTONIC) - began);
    }
    printf("%s", report);
    close(in[1]);
    await_success(pid);
    REQUIRE(fclose(reports) == 0);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(EXIT_FAILURE, "usage: start COUNT MICROSECONDS ACTION PROGRAM [ARGUMENT...]");
    const size_t count = kit_number(argv[1]);
    const useconds_t pause = (useconds_t)kit_number(argv[2]);
    if (argv[3][0])
        time_executor(count, pause, argv[3], argv + 4);
    else
        time_program(count, pause, argv + 4);
    return EXIT_SUCCESS;
}
