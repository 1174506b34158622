#include "executor/launcher/listeners.h"

#include <netinet/in.h>

enum { BACKLOG = 128 };

bool listeners_listen(const struct json *egress, struct channel_message *message, struct error *err)
{
    JSON_EACH (item, json_get(egress, "ports")) {
        int64_t port = 0;
        REQUIRE(str_to_int(item->text, &port) && message->fd_count < CHANNEL_MAX_FDS);
        const struct sockaddr_in address = {.sin_family = AF_INET,
                                            .sin_port = htons((uint16_t)port),
                                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
        const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        message->fds[message->fd_count++] = fd;
        if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
            listen(fd, BACKLOG) < 0)
            return fail_errno(err, "cannot listen on the sandbox's port %s", item->text.ptr);
    }
    return true;
}
