#include "executor/launcher/watch.h"

#include "executor/launcher/folder_mode.h"
#include "executor/sandbox/container/channel.h"
#include "executor/sandbox/container/syscalls.h"
#include "executor/system/kernel_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

bool watch_hand_over(int inner, enum watch_source source, int fd, struct error *err)
{
    CLEANUP(channel_release) struct channel_message message = {CHANNEL_WATCH, source, {fd}, 1};
    return fd < 0 || channel_send(inner, &message, err);
}

static int open_of(pid_t pid, const char *name)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

void watch_begin(struct watch *watch, struct pollfd *events, pid_t init, int inner)
{
    *watch = (struct watch){events, open_of(init, "ns/user"),
                            .counters = {open_of(init, "net/snmp"), open_of(init, "net/snmp6")}};
    for (size_t i = 0; i < WATCH_SOURCES; i++)
        events[i] = (struct pollfd){i == WATCH_INIT ? inner : -1, POLLIN, 0};
}

/* Returns the call's errno. */
static int judge(struct watch *watch, const struct seccomp_notif *call)
{
    const unsigned number = (unsigned)call->data.nr;
    for (size_t i = 0; i < ARRAY_LEN(syscalls_with_mode); i++) {
        const struct syscall_with_mode *kind = &syscalls_with_mode[i];
        if (kind->number != number || !(call->data.args[kind->mode_at] & (S_ISUID | S_ISGID)))
            continue;
        const int problem =
            folder_mode_set(watch->events[WATCH_CALLS].fd, call, kind, watch->users);
        watch->denials.set_id |= problem == FOLDER_MODE_REFUSED;
        return problem == FOLDER_MODE_REFUSED ? EPERM : problem;
    }
    if (number <= SYSCALLS_LAST_KNOWN) /* programs try the newer ones, and do without them */
        denials_add_call(&watch->denials, (uint16_t)number);
    for (size_t i = 0; i < ARRAY_LEN(syscalls_refused); i++)
        if (syscalls_refused[i] == number)
            return EPERM;
    return ENOSYS;
}

/* Either step fails if the caller has been killed meanwhile. */
static void answer_call(struct watch *watch)
{
    const int calls = watch->events[WATCH_CALLS].fd;
    struct seccomp_notif call = {0};
    if (ioctl(calls, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0)
        ioctl(calls, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){.id = call.id, .error = -judge(watch, &call)});
}

static bool answer_query(struct watch *watch)
{
    char room[DENIALS_QUERY_BYTES];
    const struct str query = denials_answer_dns(watch->events[WATCH_DNS].fd, room);
    denials_add_query(&watch->denials, query);
    return query.ptr != NULL;
}

static void hear_init(struct watch *watch)
{
    struct channel_message message;
    struct error ignored;
    if (channel_expect(watch->events[WATCH_INIT].fd, CHANNEL_WATCH, &message, &ignored)) {
        REQUIRE(message.value < WATCH_SOURCES && message.fd_count == 1);
        watch->events[message.value].fd = message.fds[0];
    }
    /* The last that it sends. Its hanging up, when the job starts, need not wake us. */
    if (message.value != WATCH_DNS)
        watch->events[WATCH_INIT].fd = -1;
}

void watch_serve(struct watch *watch)
{
    struct pollfd *events = watch->events;
    if (events[WATCH_CALLS].revents & POLLIN)
        answer_call(watch);
    else if (events[WATCH_CALLS].revents)
        events[WATCH_CALLS].fd = -1;
    if (events[WATCH_DNS].revents)
        answer_query(watch);
    if (events[WATCH_INIT].revents)
        hear_init(watch);
}

/* Of /proc/net/snmp, where a line of names is followed by one of numbers. */
static int64_t counter(const struct kernel_file *file, const char *name)
{
    struct str names, numbers, word, number, rest = str_from(file->text);
    int64_t count = 0;
    while (str_cut(rest, '\n', &names, &rest) && str_cut(rest, '\n', &numbers, &rest))
        while (names.len) {
            str_cut(names, ' ', &word, &names);
            str_cut(numbers, ' ', &number, &numbers);
            if (str_is(word, name) && str_to_int(number, &count))
                return count;
        }
    return 0;
}

void watch_end(struct watch *watch)
{
    while (answer_query(watch))
        continue;
    const struct kernel_file four = kernel_file_get(watch->counters[0]),
                             six = kernel_file_get(watch->counters[1]);
    watch->denials.no_route =
        counter(&four, "OutNoRoutes") || kernel_file_number(&six, "Ip6OutNoRoutes");
    watch->denials.no_listener = counter(&four, "AttemptFails") && !counter(&four, "PassiveOpens");
}
