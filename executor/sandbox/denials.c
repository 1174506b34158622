#include "executor/sandbox/denials.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

enum { HEADER_BYTES = 12, FLAGS_AT = 2, IS_ANSWER = 0x80, RECURSES = 0x80, NO_SUCH_NAME = 3 };

void denials_add_call(struct denials *denials, uint16_t number)
{
    size_t i = 0;
    while (i < DENIALS_CALLS && denials->calls[i] && denials->calls[i] != number)
        i++;
    if (i < DENIALS_CALLS)
        denials->calls[i] = number;
}

void denials_add_query(struct denials *denials, struct str query)
{
    struct str name, type;
    if (!str_cut(str_skip(query, HEADER_BYTES), '\0', &name, &type) ||
        name.len >= DENIALS_NAME_BYTES ||
        !(str_starts(type, STR("\0\x01")) || str_starts(type, STR("\0\x1c")))) /* A, AAAA */
        return;
    size_t i = 0;
    while (i < DENIALS_NAMES && denials->names[i][0] && !str_is(name, denials->names[i]))
        i++;
    if (i < DENIALS_NAMES)
        memcpy(denials->names[i], name.ptr, name.len);
}

static struct sockaddr_in dns_address(void)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(DENIALS_DNS_PORT),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

int denials_open_dns(void)
{
    const struct sockaddr_in address = dns_address();
    CLEANUP(closep) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0 ? TAKE_FD(fd)
                                                                                       : -1;
}

struct str denials_answer_dns(int socket, char room[static DENIALS_QUERY_BYTES])
{
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    const ssize_t len =
        recvfrom(socket, room, DENIALS_QUERY_BYTES, 0, (struct sockaddr *)&peer, &size);
    if (len < 0)
        return (struct str){0};
    if (len >= HEADER_BYTES) {
        room[FLAGS_AT] = (char)(room[FLAGS_AT] | IS_ANSWER);
        room[FLAGS_AT + 1] = (char)(RECURSES | NO_SUCH_NAME);
        sendto(socket, room, (size_t)len, 0, (struct sockaddr *)&peer, size);
    }
    return (struct str){room, (size_t)len};
}

void denials_repeat_query(struct str query)
{
    const struct sockaddr_in address = dns_address();
    CLEANUP(closep) const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    sendto(fd, query.ptr, query.len, 0, (const struct sockaddr *)&address, sizeof address);
}

/* Each label has its length in front of it. */
struct denials_name denials_name(const struct denials *denials, size_t index)
{
    struct denials_name name = {""};
    const char *bytes = denials->names[index];
    size_t next_label = 1U + (unsigned char)bytes[0];
    for (size_t i = 1; bytes[0] && i < DENIALS_NAME_BYTES && bytes[i]; i++) {
        if (i == next_label) {
            name.text[i - 1] = '.';
            next_label += 1U + (unsigned char)bytes[i];
        } else {
            const bool is_plain = str_is_name((struct str){bytes + i, 1}, "-_", 1);
            name.text[i - 1] = (char)(is_plain ? bytes[i] : '?');
        }
    }
    return name;
}
