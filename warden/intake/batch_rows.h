/* batch_rows - the rows that a batch involves, by name: the stored ones, and those that it adds.
 *
 * Memory:  all of it lives in the transaction's arena.
 */
#pragma once
#include "warden/store/requests.h"

struct batch_rows {
    struct txn *txn;
    struct request_rows added, postponed; /* for the caller to insert */
    size_t room;
    struct request_row **slots; /* an open hash table */
    size_t slot_count;
};

/* For each of `count` names, one more can be sought and one row added. */
MUST_CHECK bool batch_rows_begin(struct txn *txn, size_t count, struct batch_rows *out,
                                 struct error *err);
/* Looks them up. Inserting a row whose name is stored, and was not fetched, fails. */
MUST_CHECK bool batch_rows_fetch(struct batch_rows *rows, const struct request_name *names,
                                 size_t count, struct error *err);
/* For one of those names. NULL if no row has it. */
struct request_row *batch_rows_get(const struct batch_rows *rows, struct request_name name);
/* The same for any other. It may take a query. */
MUST_CHECK bool batch_rows_seek(struct batch_rows *rows, struct request_name name,
                                struct request_row **out, struct error *err);
/* No row may have its name yet. Returns where it now is. */
struct request_row *batch_rows_add(struct batch_rows *rows, const struct request_row *row);
/* The same for one that is to be inserted later than the others. NULL without memory. */
struct request_row *batch_rows_postpone(struct batch_rows *rows, const struct request_row *row,
                                        struct error *err);
