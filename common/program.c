#include "common/program.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/options.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#define STOP_LIMIT_MS (10 * SECOND_MS)

static atomic_bool stopping, failed;
static int stop_fd = -1;

void program_start(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            REQUIRE(open("/dev/null", O_RDWR) == fd);
    signal(SIGPIPE, SIG_IGN);
    REQUIRE(sodium_init() >= 0);
    stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    REQUIRE(stop_fd >= 0);
}

int program_finish(int code)
{
    if (failed && code == EXIT_DONE)
        code = EXIT_NOT_DONE;
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return code;
    if (errno != EPIPE && errno != 0) /* a reader such as head(1) may leave early */
        log_error("cannot write to standard output: %s", strerror(errno));
    return code == EXIT_DONE ? EXIT_NOT_DONE : code;
}

void program_stop(void)
{
    const int saved = errno;
    stopping = true;
    eventfd_write(stop_fd, 1);
    errno = saved;
}

void program_fail(void)
{
    failed = true;
    program_stop();
}

static void on_stop_signal(int number)
{
    (void)number;
    program_stop();
}

void program_catch_stop(void)
{
    const struct sigaction action = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
}

static void *end_in_time(void *unused)
{
    (void)unused;
    while (program_pause(MINUTE_MS))
        continue;
    clock_sleep(STOP_LIMIT_MS);
    log_warning("ending after %s without the answers that are still due from other servers",
                clock_format_span(STOP_LIMIT_MS).text);
    _exit(failed ? EXIT_NOT_DONE : EXIT_DONE);
}

void program_limit_stop(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, end_in_time, NULL) == 0)
        pthread_detach(thread);
    else
        log_warning("cannot start a thread; stopping may hang while a server does not answer");
}

bool program_stopping(void)
{
    return stopping;
}

int program_stop_fd(void)
{
    return stop_fd;
}

bool program_pause(int64_t ms)
{
    const int64_t end = clock_monotonic_ms() + ms;
    for (; ms > 0 && !stopping; ms = end - clock_monotonic_ms())
        poll(&(struct pollfd){.fd = stop_fd, .events = POLLIN}, 1, (int)MIN(ms, INT_MAX));
    return !stopping;
}
