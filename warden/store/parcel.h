/* parcel - the short way through the outbox, for letters that need keep no order.
 *
 * A transaction stores them all as one row, and after its commit puts a copy into this process's
 * tray. The relay sends from there, and removes the row later. A row that stays, because its
 * process died or its tray was full, is unpacked into the outbox by any warden.
 *
 * Threads: any may commit; one empties the tray.
 */
#pragma once
#include "warden/store/outbox.h"

struct parcels {
    struct str_list ids;
    struct letters letters; /* of them all */
    bool outbox_grew;       /* this process has committed letters of the other kind */
};

/* Until this is called, every letter goes to the outbox. The descriptor becomes readable when
 * there is something to take. */
int tray_open(struct tray *tray);
/* Empties it into the arena. After a failure the letters are still in the database. */
MUST_CHECK bool tray_take(struct tray *tray, struct arena *arena, struct parcels *out,
                          struct error *err);

/* `ids` are joined by commas. */
MUST_CHECK bool parcels_remove(struct txn *txn, struct str ids, struct error *err);
MUST_CHECK bool parcels_unpack_overdue(struct txn *txn, struct error *err);
