/* denials - what a sandbox refused to a job, as its kernel told the launcher.
 *
 * Trust:   the job chose the names, and a guest could have chosen every byte. Any are safe to read.
 */
#pragma once
#include "common/str.h"

enum { DENIALS_CALLS = 6, DENIALS_NAMES = 4, DENIALS_NAME_BYTES = 256 };
enum { DENIALS_DNS_PORT = 53, DENIALS_QUERY_BYTES = 512 };

struct denials {
    uint16_t calls[DENIALS_CALLS];                 /* numbers of system calls; 0 is none */
    char names[DENIALS_NAMES][DENIALS_NAME_BYTES]; /* as DNS writes them; empty is none */
    uint8_t set_id;                                /* a file's set-user-ID or set-group-ID mode */
    uint8_t no_route;                              /* a connection to anything but its loopback */
    uint8_t no_listener; /* one to its loopback, where nothing ever took a connection */
};

/* These keep the first few, once each. The second takes a DNS query, if that is for an address. */
void denials_add_call(struct denials *denials, uint16_t number);
void denials_add_query(struct denials *denials, struct str query);

/* A socket on our loopback, where resolvers ask when nothing tells them otherwise. Or -1. */
int denials_open_dns(void);
/* Takes one query off that socket into `room`, and answers that there is no such name. Gives the
 * zeroed str if none is waiting. */
struct str denials_answer_dns(int socket, char room[static DENIALS_QUERY_BYTES]);
/* For whoever has answered a query in another network: lets our own socket see it too. */
void denials_repeat_query(struct str query);

/* With dots, and "?" for each byte that a host's name does not have. */
struct denials_name {
    char text[DENIALS_NAME_BYTES];
};
struct denials_name denials_name(const struct denials *denials, size_t index);
