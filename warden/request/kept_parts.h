/* kept_parts - take in the output that a result has no room for, and give it to the agent in
 * pieces.
 *
 * Trust:   a part can be read only if the final result names it, so never half of one. The caller
 *          has checked that the reader may see that result, and sets its marks.
 */
#pragma once
#include "warden/runtime/service.h"
#include "warden/store/kept_output.h"

#define KEPT_READ_BYTES MIB /* at most, at once */

/* For a claim that holds the row's job. Gives the lease its `kept_until`, or else a reason. */
MUST_CHECK bool kept_parts_take(const struct service *service, struct txn *txn,
                                const struct request_row *row, const struct job_piece *piece,
                                struct job_lease *lease, struct error *err);

struct kept_read {
    struct str part; /* hostile */
    int64_t offset;  /* not negative */
    int64_t length;  /* at most. It is positive, and text gets one character at least */

    enum { KEPT_UNKNOWN, KEPT_GONE, KEPT_PAST_END, KEPT_FOUND } outcome;
    struct str problem; /* a sentence for the agent, unless it is found. Else: */
    struct str bytes;   /* from `offset`, which has moved if it was inside a character */
    int64_t size, until;
    bool is_binary, is_partial;
};

/* What it finds lives in the arena. */
MUST_CHECK bool kept_parts_read(struct txn *txn, const struct request_row *row, struct arena *arena,
                                struct kept_read *read, struct error *err);
/* The whole part `content`, for an MCP client. Empty if there is none, or none any more. */
MUST_CHECK bool kept_parts_read_content(struct txn *txn, const struct request_row *row,
                                        struct arena *arena, struct str *out, struct error *err);
/* Where the next piece starts; 0 after the last. */
int64_t kept_parts_next(const struct kept_read *read);
