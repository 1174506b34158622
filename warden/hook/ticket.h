/* ticket - the id of a request that had to wait, kept in a file until its answer has been used.
 *
 * An agent that tries a call again sends nothing by which to know it but the call itself. So the
 * file is named by a digest of that. Its lock lets one hook at a time have it, and whoever acts on
 * an approval has removed it first.
 *
 * Memory:  a ticket lives in the arena, and is locked until that is released.
 */
#pragma once
#include "common/arena.h"
#include "common/clock.h"
#include "common/digest.h"

#define TICKET_LIFE_MS DAY_MS /* from when it was last kept */

struct ticket {
    struct str folder, path; /* empty if the user has no home folder */
    int fd;                  /* -1: there is no file */
    struct str request_id;   /* empty: no request waits */
};

/* Waits while another hook has it. */
MUST_CHECK bool ticket_find(struct arena *arena, struct digest call, struct ticket **out,
                            struct error *err);
/* Stores its request_id, and removes the tickets that are too old. */
MUST_CHECK bool ticket_keep(struct ticket *ticket, struct error *err);
MUST_CHECK bool ticket_use_up(struct ticket *ticket, struct error *err);
