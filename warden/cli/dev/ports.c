#include "warden/cli/dev/ports.h"

#include "common/io.h"
#include "warden/cli/dev/folder.h"

#include <netinet/in.h>
#include <sodium.h>
#include <string.h>

#define PORTS_FILE "ports"
/* Below the ports of outgoing connections, one of which could take ours before its server does. */
#define FIRST_PORT 20000
#define PORT_RANGE 10000

static bool is_free(int64_t port)
{
    CLEANUP(closep) int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int on = 1;
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return port > 0 && port <= UINT16_MAX && probe >= 0 &&
           setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           bind(probe, (const struct sockaddr *)&address, sizeof address) == 0;
}

static bool choose(struct ports *ports, size_t which, int64_t port, struct error *err)
{
    for (int tries = 0; tries < 1000; tries++) {
        snprintf(ports->at[which].text, sizeof ports->at[which].text, "%u", (uint16_t)port);
        bool taken = !is_free(port);
        for (size_t i = 0; i < which; i++)
            taken |= strcmp(ports->at[i].text, ports->at[which].text) == 0;
        if (!taken)
            return true;
        port = FIRST_PORT + randombytes_uniform(PORT_RANGE);
    }
    return fail_errno(err, "cannot find a free port on 127.0.0.1");
}

bool ports_choose(struct ports *ports, struct error *err)
{
    CLEANUP(arena_release) struct arena arena = arena_with_limit(MIB);
    struct str last_run = {0};
    if (folder_has(PORTS_FILE) && !folder_read(&arena, PORTS_FILE, &last_run, err))
        return false;

    CLEANUP(buf_release) struct buf record = buf_with_limit(KIB);
    for (size_t i = 0; i < PORT_COUNT; i++) {
        struct str line = {0};
        int64_t port = 0;
        str_cut(last_run, '\n', &line, &last_run);
        if (!choose(ports, i, str_to_int(line, &port) ? port : 0, err))
            return false;
        buf_printf(&record, "%s\n", ports->at[i].text);
    }
    struct str text = {0};
    return buf_finish(&record, &text, err) &&
           io_write_file(PORTS_FILE, text, 0600, IO_REPLACE, err);
}
