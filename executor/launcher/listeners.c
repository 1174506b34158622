#include "executor/launcher/listeners.h"

#include "executor/launcher/root.h"
#include "executor/sandbox/sandbox.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/stat.h>

enum { BACKLOG = 128 };

static bool have_folder(const char *path)
{
    return mkdir(path, 0755) == 0 || errno == EEXIST;
}

bool listeners_write_certificates(const struct json *egress, struct error *err)
{
    if (!egress)
        return true;
    return (have_folder("/etc/ssl") && have_folder("/etc/ssl/certs") &&
            root_add_file(SANDBOX_CERTIFICATES, json_get_string(egress, "certificates"))) ||
           fail_errno(err, "cannot write %s", SANDBOX_CERTIFICATES);
}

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
