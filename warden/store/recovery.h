/* recovery - what `warden recover` reads and changes, beside requests and the audit trail. */
#pragma once
#include "warden/store/pruning.h"
#include "warden/store/requests.h"

/* The first event of a row that was made from Kafka's messages. */
#define RECOVERY_EVENT "request.recovered"

MUST_CHECK bool recovery_is_under_way(struct txn *txn, bool *is, struct error *err);
/* Also drops the unsent messages that later ones may have overtaken: jobs, and `pending`. */
MUST_CHECK bool recovery_begin(struct txn *txn, struct error *err);
MUST_CHECK bool recovery_end(struct txn *txn, struct error *err);

/* The ids of some open requests and side jobs. */
MUST_CHECK bool recovery_list_open(struct txn *txn, struct str_list *ids, struct error *err);
/* For a row that was made without one. */
MUST_CHECK bool recovery_set_fingerprint(struct txn *txn, const struct request_row *row,
                                         struct error *err);

/* The signed records in `audit_gaps`, oldest first. */
MUST_CHECK bool recovery_each_gap(struct txn *txn, pruning_record_visitor *visit, void *context,
                                  struct error *err);
MUST_CHECK bool recovery_next_gap(struct txn *txn, int64_t *number, struct error *err);
MUST_CHECK bool recovery_add_gap(struct txn *txn, int64_t number, struct str record,
                                 struct error *err);
