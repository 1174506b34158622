/* audit_block - events as they are stored: many in one row of `audit_blocks`. For warden/store/.
 *
 * A block has events of one transaction, and so of one chain and time, whose numbers follow each
 * other and have the same quotient by BLOCK_EVENTS. Like things stand together, so that Postgres
 * compresses them well and a search need not read the payloads:
 *
 *     labels     kind, agent, actor, tool, status, rule and approvers, with US (0x1F) between them
 *     sessions   the session
 *     requests   the request's id
 *     payloads   the payload, then US and its masked form if it has one; packed if that is long
 *     proofs     16 bytes of salt and 32 of hash
 *
 * A short payload leaves out its action's digest: ETX (0x03) stands for that and the next key, and
 * another follows the action. An erased event has STX (0x02) and the hex of its digests as its
 * payloads, and zeros as its salt. In the first four, RS (0x1E) ends each event's part. The view
 * `audit_events` reads them in SQL.
 *
 * Trust:   whoever could write the database may have changed a block. What is missing from one
 *          reads as empty, and so fails to verify.
 */
#pragma once
#include "warden/store/sql.h"
#include "warden/store/stored_event.h"

enum { BLOCK_EVENTS = 128, BLOCK_SALT_DIGITS = 32 };

/* Whether it has none of the bytes that give a block its form. No JSON has them. */
bool audit_block_can_hold(struct str text);

/* Gathers events, in the order of their numbers, into rows for bulk_insert(). A lone event may have
 * the number 0, and then gets the one that was drawn last. */
struct block_writer {
    struct buf rows;
    struct stored_event first; /* of the block that is being filled */
    int64_t count;
    struct buf labels, sessions, requests, proofs, payloads;
};
struct block_writer block_writer_new(void);
void block_writer_release(struct block_writer *writer);
void block_writer_add(struct block_writer *writer, const struct stored_event *event);
MUST_CHECK bool block_writer_insert(struct txn *txn, struct block_writer *writer,
                                    struct error *err);

#define SELECT_BLOCKS                                                                        \
    "SELECT first, last, seq, to_ms(at), chain, labels, sessions, requests, encode(proofs, " \
    "'hex'),"                                                                                \
    " payloads FROM audit_blocks"
/* The `first` of the block that would have this event. */
#define SQL_BLOCK_OF(number) "(SELECT max(first) FROM audit_blocks WHERE first <= " number ")"

/* A row of SELECT_BLOCKS, split into its events. It borrows the row. */
struct block_reader {
    struct stored_event events[BLOCK_EVENTS]; /* without their payloads */
    struct str contents[BLOCK_EVENTS];
    size_t count;
};
void block_reader_split(struct block_reader *reader, const struct rows *rows, size_t row);
/* The whole event. It may borrow `room`, until that is next used. */
MUST_CHECK bool block_reader_get(const struct block_reader *reader, size_t index, struct buf *room,
                                 struct stored_event *out, struct error *err);
