#include "common/listener.h"
#include "common/str.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

DEFINE_CLEANUP(struct addrinfo *, freeaddrinfo)

static bool resolve(const char *setting, const char *address, struct addrinfo **out,
                    struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port = 0;
    if (!colon || colon == address || !str_to_int(str_from(colon + 1), &port) || port < 1 ||
        port > UINT16_MAX)
        return fail(err, ERR_INVALID,
                    "the setting `%s` is \"%s\"; write host:port, such as 127.0.0.1:8480", setting,
                    address);

    struct str host = {address, (size_t)(colon - address)};
    if (str_starts(host, STR("[")) && str_ends(host, STR("]")))
        host = str_slice(host, 1, host.len - 1);
    char name[NI_MAXHOST];
    snprintf(name, sizeof name, "%.*s", STR_ARG(host));

    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const int code = getaddrinfo(name, colon + 1, &hints, out);
    return code == 0 ||
           fail(err, ERR_INVALID, "cannot listen on %s: %s", address, gai_strerror(code));
}

bool listener_open(const char *setting, const char *address, int *out, struct error *err)
{
    CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
    if (!resolve(setting, address, &found, err))
        return false;
    const int on = 1;
    CLEANUP(closep) int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "cannot listen on %s (the setting `%s`)", address, setting);
    *out = TAKE_FD(fd);
    return true;
}
