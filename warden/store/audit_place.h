/* audit_place - the events that a transaction has added and not yet written. For warden/store/. */
#pragma once
#include "warden/model/hash_chain.h"
#include "warden/store/audit.h"

struct audit_place {
    struct event event;      /* but for what its chain gives it; no kind until it is filled */
    const struct buf *draft; /* until then: the payload so far */
    int64_t number;          /* 0 until it is drawn */
    bool is_named_by_row;    /* and so needs no row in audit_index */
    struct audit_place *next;
};

/* Draws numbers for those that have none. */
MUST_CHECK bool audit_number_places(struct txn *txn, struct error *err);
/* Whether events of this kind may hold a request's body, action or result. */
#define SQL_CONTENT_KINDS                                                            \
    "'request.received', 'request.decided', 'request.pending', 'request.finished', " \
    "'request.reported', 'side_job.created'"
bool audit_kind_has_content(struct str kind);
