#include "common/daemon.h"
#include "common/log.h"
#include "common/program.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

static int systemd = -1;
static struct sockaddr_un systemd_address = {.sun_family = AF_UNIX};
static socklen_t systemd_address_len;

static atomic_bool draining;
static struct itimerspec drain_time;
static timer_t drain_timer;

/* Safe in a signal handler. */
static void notify_systemd(const char *state)
{
    if (systemd >= 0)
        sendto(systemd, state, strlen(state), MSG_DONTWAIT | MSG_NOSIGNAL,
               (const struct sockaddr *)&systemd_address, systemd_address_len);
}

static bool find_systemd(struct error *err)
{
    const char *path = getenv("NOTIFY_SOCKET");
    if (!path || !*path)
        return true;
    const size_t len = strlen(path);
    if (!strchr("/@", *path) || len >= sizeof systemd_address.sun_path)
        return fail(err, ERR_INVALID, "NOTIFY_SOCKET is \"%s\", which names no Unix socket", path);
    memcpy(systemd_address.sun_path, path, len);
    if (*path == '@') /* in the abstract namespace */
        systemd_address.sun_path[0] = '\0';
    systemd_address_len = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len);
    systemd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return systemd >= 0 || fail_errno(err, "cannot make a socket for NOTIFY_SOCKET");
}

static void on_signal(int number)
{
    const int saved = errno;
    const bool is_first = !atomic_exchange(&draining, true);
    const bool has_time = drain_time.it_value.tv_sec || drain_time.it_value.tv_nsec;
    if (is_first)
        notify_systemd("STOPPING=1");
    if (!is_first || number != SIGTERM || !has_time ||
        timer_settime(drain_timer, 0, &drain_time, NULL) < 0)
        program_stop();
    errno = saved;
}

bool daemon_set_log_level(const struct config *config, struct error *err)
{
    return log_set_level(config_text(config, "log_level") ?: "") ||
           fail(err, ERR_INVALID, "the setting `log_level` is debug, info, warning or error");
}

bool daemon_attach(const struct config *config, struct error *err)
{
    if (!log_set_format(config_text(config, "log_format") ?: ""))
        return fail(err, ERR_INVALID, "the setting `log_format` is text or json");
    if (!daemon_set_log_level(config, err) || !find_systemd(err))
        return false;

    const int64_t ms = config_number(config, "drain_time");
    drain_time.it_value = (struct timespec){ms / 1000, ms % 1000 * 1000000};
    struct sigevent alarm = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM};
    if (ms && timer_create(CLOCK_MONOTONIC, &alarm, &drain_timer) < 0)
        return fail_errno(err, "cannot make a timer for `drain_time`");
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    return true;
}

void daemon_ready(void)
{
    if (!daemon_draining())
        notify_systemd("READY=1");
}

void daemon_reloading(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    char state[64];
    snprintf(state, sizeof state, "RELOADING=1\nMONOTONIC_USEC=%lld",
             now.tv_sec * 1000000LL + now.tv_nsec / 1000);
    if (!daemon_draining())
        notify_systemd(state);
}

bool daemon_draining(void)
{
    return draining || program_stopping();
}
