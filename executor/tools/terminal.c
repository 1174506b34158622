/* terminal - one program on a pseudo-terminal of the sandbox's own.
 *
 * Keys arrive on standard input (common/terminal_input.h), and what the program shows leaves on
 * standard output. So the job never holds the person's terminal, at any level of isolation.
 */
#include "common/io.h"
#include "common/terminal_input.h"
#include "executor/tools/process.h"
#include "executor/tools/tool.h"

#include <errno.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

enum { REAP_EVERY_MS = 20, MOST_LAST_READS = 64 };

static bool terminal_check(const struct json *run, const struct sandbox_spec *spec,
                           struct error *err)
{
    (void)spec;
    const struct json *words = json_get(run, "words");
    bool sound = json_is(words, JSON_ARRAY) && words->count;
    JSON_EACH (word, words)
        sound = sound && json_is(word, JSON_STRING) && !str_has(word->text, '\0');
    return sound || fail(err, ERR_INVALID, "a terminal needs `words`, with no NUL");
}

/* False at the end of the input. gVisor's terminals send no signals, so there we send them to
 * `group`, which is 0 elsewhere. */
static bool pass_keys(int master, pid_t group)
{
    struct terminal_input input;
    struct error ignored;
    for (size_t have = 0; have < sizeof input;) {
        const ssize_t len =
            TEMP_FAILURE_RETRY(read(STDIN_FILENO, (char *)&input + have, sizeof input - have));
        if (len <= 0)
            return false;
        have += (size_t)len;
    }
    const struct str keys = str_slice((struct str){input.bytes, sizeof input.bytes}, 0, input.len);
    const struct winsize size = {.ws_row = input.rows, .ws_col = input.columns};
    struct termios modes;
    if (!keys.len && ioctl(master, TIOCSWINSZ, &size) < 0)
        return false;
    const bool interrupts = group && keys.len == 1 && tcgetattr(master, &modes) == 0 &&
                            (modes.c_lflag & ISIG) && (cc_t)keys.ptr[0] == modes.c_cc[VINTR];
    if (group && (interrupts || !keys.len))
        kill(-group, interrupts ? SIGINT : SIGWINCH);
    return interrupts || io_write_all(master, keys, &ignored);
}

/* False if nothing came in that time. */
static bool pass_screen(int master, int wait_ms)
{
    char chunk[16 * KIB];
    struct error ignored;
    if (poll(&(struct pollfd){master, POLLIN, 0}, 1, wait_ms) <= 0)
        return false;
    const ssize_t len = read(master, chunk, sizeof chunk);
    return len > 0 && io_write_all(STDOUT_FILENO, (struct str){chunk, (size_t)len}, &ignored);
}

/* Reaps orphans too. There is no shell that could bring a suspended program back. */
static bool has_ended(pid_t child, int *status)
{
    for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | WUNTRACED)) > 0;) {
        if (pid == child && !WIFSTOPPED(*status))
            return true;
        if (pid == child)
            kill(-child, SIGCONT);
    }
    return false;
}

/* Our own copy of the slave stays open, so that the master never reads as hung up. */
static bool open_terminal(int *master, int *slave)
{
    struct termios modes;
    if (openpty(master, slave, NULL, NULL, NULL) < 0 || tcgetattr(*slave, &modes) < 0)
        return false;
    modes.c_iflag |= IUTF8;
    return tcsetattr(*slave, TCSANOW, &modes) == 0 && pass_keys(*master, 0);
}

static int terminal_run(const struct json *run, const struct sandbox_spec *spec)
{
    int master = -1, slave = -1, status = 0;
    CLEANUP(freep) char **argv = process_argv(json_get(run, "words"));
    if (!argv || !open_terminal(&master, &slave))
        return process_complain(PROCESS_CANNOT_RUN, "the terminal");

    const pid_t child = fork();
    if (child == 0) {
        if (close(master) < 0 || login_tty(slave) < 0)
            _exit(process_complain(PROCESS_CANNOT_RUN, "the terminal"));
        process_become(argv);
    }
    /* A process for each direction, so that neither can hold the other up. */
    const pid_t typist = child < 0 ? -1 : fork();
    if (typist < 0)
        return process_complain(PROCESS_CANNOT_RUN, "fork");
    if (typist == 0) {
        while (pass_keys(master, str_is(spec->isolation, "gvisor") ? child : 0))
            continue;
        _exit(0);
    }
    while (!has_ended(child, &status))
        pass_screen(master, REAP_EVERY_MS);
    for (int i = 0; i < MOST_LAST_READS && pass_screen(master, 0); i++)
        continue;
    return process_code(status);
}

const struct tool tool_terminal = {
    .kind = "terminal",
    .starts_programs = true,
    .check = terminal_check,
    .run = terminal_run,
};
