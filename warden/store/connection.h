/* connection - one pooled connection, and the steps of a commit. For warden/store/ alone. */
#pragma once
#include "warden/store/ends.h"
#include "warden/store/tally_sheet.h"
#include "warden/store/wire.h"

struct random_digits {
    char hex[2048 + 1];
    size_t left;
};

struct connection {
    struct wire wire;              /* not connected until it is first needed */
    struct chain_end chain, draft; /* as committed; with the open transaction's events */
    struct random_digits random;
    struct tally_sheet tally;
    int64_t planned_at; /* on the steady clock */
    bool in_use;
};

/* Waits for a free one, which may not be connected yet. */
struct connection *store_borrow(struct store *store);
void store_give_back(struct txn *txn);
MUST_CHECK bool store_dial(const struct store *store, struct connection *connection,
                           struct error *err);
void connection_close(struct connection *connection);
int64_t store_timeout(const struct store *store); /* of a statement, in ms; 0 if there is none */
void store_note_end(struct store *store, const struct chain_end *end); /* for ends.h */

/* Valid until the next call. */
struct str txn_random_hex(struct txn *txn, size_t digits);

MUST_CHECK bool audit_flush(struct txn *txn, struct error *err);
MUST_CHECK bool outbox_flush(struct txn *txn, struct error *err);
MUST_CHECK bool parcel_flush(struct txn *txn, struct error *err);
void parcel_hand_over(struct txn *txn); /* after the commit */
MUST_CHECK bool tray_new(struct tray **out, struct error *err);
void tray_free(struct tray *tray);
MUST_CHECK bool schema_prepare(struct store *store, enum store_schema schema, struct error *err);

/* Keys of advisory locks. They start with "warden" in ASCII, to keep clear of other programs'. */
#define LOCK_MIGRATE "x'77617264656e0001'::bigint"
#define LOCK_SINK "x'77617264'::int, hashtext($1)" /* of the sink named $1 */
#define LOCK_CLASS_MEMORY "x'6d656d6f'::int"       /* then the hashtext() of an agent */
#define LOCK_CLASS_ACTION "x'61637469'::int"       /* then that of an action's digest */
#define LOCK_FREEZE "x'77617264656e0002'::bigint"
