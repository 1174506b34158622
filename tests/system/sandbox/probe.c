/* probe - what a job tries in test_every_level.py. Built for Linux and for WASI.
 *
 * Each argument is "VERB" or "VERB OBJECT", and gets a line: what was found, "ok" or "refused".
 */
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef __wasi__
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <linux/capability.h>
#include <net/if.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/wait.h>
#endif

static char found[4096];

static const char *verdict(bool done)
{
    return done ? "ok" : "refused";
}

static const char *first_line(int fd)
{
    const ssize_t len = fd < 0 ? -1 : read(fd, found, sizeof found - 1);
    if (len < 0)
        return "refused";
    found[len] = '\0';
    found[strcspn(found, "\r\n")] = '\0';
    return found;
}

static const char *fill(const char *path, int chunks)
{
    static char chunk[65536];
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    bool done = fd >= 0 && write(fd, "written\n", 8) == 8;
    for (int i = 0; done && i < chunks; i++)
        done = write(fd, chunk, sizeof chunk) > 0;
    return verdict(done && close(fd) == 0);
}

static const char *hog(size_t mebibytes)
{
    volatile char *bytes = malloc(mebibytes << 20);
    if (!bytes) {
        fputs("memory exhausted\n", stderr);
        exit(1);
    }
    for (size_t i = 0; i < mebibytes << 20; i += 4096)
        bytes[i] = 1;
    usleep(100000); /* for an executor that has to add memory up itself */
    return "ok";
}

#ifndef __wasi__
static int dial(const char *port)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    return connect(fd, (const struct sockaddr *)&address, sizeof address) == 0 ? fd : -1;
}

/* "PORT METHOD TARGET": the status line. */
static const char *ask(const char *object)
{
    const int fd = dial(object);
    dprintf(fd, "%s HTTP/1.1\r\n\r\n", strchr(object, ' ') + 1);
    return first_line(fd);
}

static const char *spawn(long count)
{
    bool done = true;
    for (long i = 0; i < count; i++) {
        const pid_t pid = fork();
        if (pid == 0 && setsid() >= 0)
            pause();
        done = done && pid > 0;
    }
    return verdict(done);
}

static const char *number(long value)
{
    return snprintf(found, sizeof found, "%ld", value) > 0 ? found : "";
}

static const char *connect_abstract(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int len = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    return verdict(
        connect(socket(AF_UNIX, SOCK_STREAM, 0), (const struct sockaddr *)&address,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1) + (socklen_t)len) == 0);
}

static const char *count_descriptors(void)
{
    long count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return number(count);
}

static const char *count_interfaces(void)
{
    long count = 0;
    for (const struct if_nameindex *each = if_nameindex(); each && each->if_name; each++)
        count++;
    return number(count);
}

static const char *capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2];
    return syscall(SYS_capget, &header, sets) < 0
               ? "unknown"
               : number((long)(sets[0].permitted | sets[1].permitted));
}

/* "NAME NUMBER ARGUMENT...". Those are nonsense, so a call that is let through fails in another
 * way. */
static const char *call(const char *object)
{
    long words[7];
    char *rest = strchr(object, ' ');
    for (size_t i = 0; i < 7; i++)
        words[i] = strtol(rest, &rest, 10);
    const long result =
        syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
    return verdict(result >= 0 || (errno != EPERM && errno != ENOSYS));
}

static void *stay(void *nothing)
{
    pause();
    return nothing;
}

static const char *start_threads(long count)
{
    pthread_t thread;
    pthread_attr_t small;
    bool done = !pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 1 << 18);
    while (done && count--)
        done = pthread_create(&thread, &small, stay, NULL) == 0;
    return verdict(done);
}

/* Those in /proc but this one and its parent. */
static const char *count_others(void)
{
    DIR *proc = opendir("/proc");
    long count = 0;
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        const long pid = strtol(entry->d_name, NULL, 10);
        count += pid && pid != getpid() && pid != getppid();
    }
    return proc ? number(count) : "unknown";
}

/* Whether it can have this many open files, once it has raised its limit as far as it may. */
static const char *hold_file(int count)
{
    struct rlimit limit = {65536, 65536};
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return verdict(close(dup2(STDIN_FILENO, count - 1)) == 0);
}

/* "PROGRAM", which is a copy of this one: the user as whom it runs. */
static const char *user_of(const char *program)
{
    int ends[2];
    if (pipe(ends) < 0)
        return "unknown";
    if (fork() == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl(program, program, "user", (char *)NULL);
        _exit(1);
    }
    close(ends[1]);
    wait(NULL);
    return first_line(ends[0]);
}

/* A child tries "VERB OBJECT", and stays. */
static const char *apart(const char *probe)
{
    const pid_t pid = fork();
    if (pid == 0) {
        execl("/probe/probe", "probe", probe, "sleep", (char *)NULL);
        _exit(1);
    }
    return verdict(pid > 0);
}

static const char *try_on_linux(const char *verb, const char *object)
{
    if (!strcmp(verb, "user"))
        return *object ? user_of(object) : number(geteuid());
    if (!strcmp(verb, "capabilities"))
        return capabilities();
    if (!strcmp(verb, "gain-privileges"))
        return verdict(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1);
    if (!strcmp(verb, "descriptors"))
        return count_descriptors();
    if (!strcmp(verb, "interfaces"))
        return count_interfaces();
    if (!strcmp(verb, "device"))
        return verdict(mknod(object, S_IFCHR | 0666, makedev(1, 3)) == 0);
    if (!strcmp(verb, "call"))
        return call(object);
    if (!strcmp(verb, "threads"))
        return start_threads(strtol(object, NULL, 10));
    if (!strcmp(verb, "hold"))
        return hold_file((int)strtol(object, NULL, 10));
    if (!strcmp(verb, "others"))
        return count_others();
    if (!strcmp(verb, "inspect"))
        return verdict(open(object, O_RDONLY) >= 0);
    if (!strcmp(verb, "kill-init"))
        return verdict(kill(1, SIGKILL) == 0 && kill(1, SIGSTOP) == 0);
    if (!strcmp(verb, "segment"))
        return verdict(shmget(1, 1, strcmp(object, "make") ? 0 : IPC_CREAT | 0666) >= 0);
    if (!strcmp(verb, "apart"))
        return apart(object);
    if (!strcmp(verb, "become-root"))
        return verdict(setuid(0) == 0);
    if (!strcmp(verb, "chmod") || !strcmp(verb, "set-user-id"))
        return verdict(chmod(object, strcmp(verb, "chmod") ? 04755 : 0755) == 0);
    if (!strcmp(verb, "signal"))
        return verdict(kill(*object ? (pid_t)strtol(object, NULL, 10) : getpid(), 0) == 0);
    if (!strcmp(verb, "namespace"))
        return verdict(unshare(CLONE_NEWUSER) == 0);
    if (!strcmp(verb, "be-traced"))
        return verdict(syscall(SYS_ptrace, 0, 0, 0, 0) == 0);
    if (!strcmp(verb, "connect"))
        return *object == '@' ? connect_abstract(object + 1) : verdict(dial(object) >= 0);
    if (!strcmp(verb, "ask"))
        return ask(object);
    return strcmp(verb, "spawn") ? "unknown" : spawn(strtol(object, NULL, 10));
}
#else
#define try_on_linux(verb, object) "unknown"
#endif

static const char *try(const char *verb, const char *object)
{
    if (!strcmp(verb, "read"))
        return first_line(*object ? open(object, O_RDONLY) : STDIN_FILENO);
    if (!strcmp(verb, "write") || !strcmp(verb, "fill"))
        return fill(object, strcmp(verb, "fill") ? 0 : 64);
    if (!strcmp(verb, "delete"))
        return verdict(unlink(object) == 0);
    if (!strcmp(verb, "link"))
        return verdict(link(object, "/data/hard") == 0);
    if (!strcmp(verb, "move"))
        return verdict(rename(object, "/data/moved") == 0);
    if (!strcmp(verb, "variable"))
        return getenv(object) ? getenv(object) : "refused";
    if (!strcmp(verb, "hog"))
        return hog(strtoul(object, NULL, 10));
    if (!strcmp(verb, "exit"))
        exit((int)strtol(object, NULL, 10));
    if (!strcmp(verb, "sleep"))
        return verdict(sleep(99) == 0);
    while (!strcmp(verb, "flood"))
        printf("%65535s\n", "");
    for (volatile bool spins = !strcmp(verb, "spin"); spins;)
        continue;
    return try_on_linux(verb, object);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *object = argv[i] + strcspn(argv[i], " ");
        if (*object)
            *object++ = '\0';
        puts(try(argv[i], object));
        fflush(stdout);
    }
    return 0;
}
